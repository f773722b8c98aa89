//! The questions of a caller's jobs, until one of its calls puts them to a reviewer.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use super::need::Need;
use crate::Result;

/// What a job is waiting for.
pub(super) struct JobNeed {
    pub(super) line: String,
    pub(super) need: Need,
    answer: Mutex<Option<Result<()>>>,
    is_answered: Condvar,
}

impl JobNeed {
    pub(super) fn new(line: String, need: Need) -> Arc<JobNeed> {
        Arc::new(JobNeed { line, need, answer: Mutex::default(), is_answered: Condvar::new() })
    }

    pub(super) fn answer(&self, answer: Result<()>) {
        *self.answer.lock() = Some(answer);
        self.is_answered.notify_all();
    }

    pub(super) fn wait(&self, limit: Duration) -> Option<Result<()>> {
        let mut answer = self.answer.lock();
        self.is_answered.wait_while_for(&mut answer, |answer| answer.is_none(), limit);
        answer.clone()
    }
}

#[derive(Default)]
pub(super) struct JobNeeds {
    /// The job holds each, and so does the call that is asking about it, if any is.
    waiting: Mutex<Vec<Weak<JobNeed>>>,
    is_offered: Notify,
}

impl JobNeeds {
    /// A job does this again and again, since the call that takes its question up may be cancelled.
    pub(super) fn offer(&self, need: &Arc<JobNeed>) {
        let mut waiting = self.waiting.lock();
        waiting.retain(|it| it.strong_count() > 0);
        if Arc::weak_count(need) == 0 {
            waiting.push(Arc::downgrade(need));
        }
        self.is_offered.notify_one();
    }

    /// Waits for one that no call has taken up.
    pub(super) async fn next(&self) -> Arc<JobNeed> {
        loop {
            if let Some(need) = self.take() {
                return need;
            }
            self.is_offered.notified().await;
        }
    }

    fn take(&self) -> Option<Arc<JobNeed>> {
        let waiting = self.waiting.lock();
        let mut free = waiting.iter().filter(|it| it.strong_count() == 1).filter_map(Weak::upgrade);
        free.find(|need| need.answer.lock().is_none())
    }
}
