//! What a runtime keeps for one caller between calls.

use std::{
    sync::{Arc, atomic::AtomicUsize},
    time::Instant,
};

use parking_lot::Mutex;

use super::{job_needs::JobNeeds, need::Need};
use crate::{TaskPlan, exec::Jobs, policy::Approvals, store::PrivateFolders, workspace::Caller};

const MAX_DEFERRED: usize = 32;

pub(crate) struct CallerState {
    /// Its name, its saved output, and what it has seen of the files.
    pub(super) files: Arc<Caller>,
    pub(super) private: Option<Arc<PrivateFolders>>,
    pub(super) approvals: Approvals,
    pub(crate) jobs: Jobs,
    pub(super) job_needs: JobNeeds,
    /// Commands that were stopped as jobs, each with what it needed. Oldest first.
    deferred_questions: Mutex<Vec<(String, Need)>>,
    /// How many of its helper agents are at work.
    #[allow(dead_code, reason = "for the agent loop")]
    pub(crate) helpers: AtomicUsize,
    #[cfg(feature = "web")]
    pub(crate) web: crate::net::Browsing,
    /// Its plan, and when the call that wrote it was made.
    plan: Mutex<Option<(Instant, TaskPlan)>>,
}

impl CallerState {
    pub(super) fn new(
        files: Caller,
        private: Option<PrivateFolders>,
        approvals: Approvals,
    ) -> CallerState {
        CallerState {
            files: Arc::new(files),
            private: private.map(Arc::new),
            approvals,
            job_needs: JobNeeds::default(),
            jobs: Jobs::default(),
            deferred_questions: Mutex::default(),
            helpers: AtomicUsize::new(0),
            #[cfg(feature = "web")]
            web: Default::default(),
            plan: Mutex::default(),
        }
    }

    pub(super) fn name(&self) -> &Arc<str> {
        &self.files.name
    }

    pub(super) fn defer_question(&self, line: String, need: Need) {
        let mut deferred = self.deferred_questions.lock();
        if deferred.len() == MAX_DEFERRED {
            deferred.remove(0);
        }
        deferred.push((line, need));
    }

    /// What has to be asked before `line` runs again. They stay, since it may run any number of times.
    pub(super) fn deferred_questions(&self, line: &str) -> Vec<Need> {
        let deferred = self.deferred_questions.lock();
        deferred.iter().filter(|(own, _)| own == line).map(|(_, need)| need.clone()).collect()
    }

    pub(super) fn plan(&self) -> Option<TaskPlan> {
        self.plan.lock().as_ref().map(|(_, plan)| plan.clone())
    }

    /// Two plans in one batch may run in either order, and the one that was sent last must stand.
    pub(crate) fn set_plan(&self, plan: TaskPlan, sent: Instant) {
        let mut current = self.plan.lock();
        if current.as_ref().is_none_or(|(when, _)| *when <= sent) {
            *current = Some((sent, plan));
        }
    }
}
