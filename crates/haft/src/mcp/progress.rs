//! Passing a call's progress on to the client.

use std::{pin::pin, sync::Arc, time::Duration};

use rmcp::{
    RoleServer,
    model::{ProgressNotificationParam, ProgressToken},
    service::RequestContext,
};
use tokio::{
    sync::broadcast::{self, error::RecvError},
    time::timeout,
};

use crate::{Event, Stage, runtime::Hooks};

/// How often a silent call reports progress, which keeps many clients from giving up on it.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// A slow client gets only this many of the latest reports, and holds nothing up.
const BACKLOG: usize = 16;

/// How long the reports that are left can hold a result back.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Clone)]
struct Report {
    message: String,
    done: Option<f64>,
    total: Option<f64>,
}

/// Runs a call, and passes its progress on if the client asked for that.
pub(super) async fn relay<F: Future>(
    context: &RequestContext<RoleServer>,
    mut hooks: Hooks,
    call: impl FnOnce(Hooks) -> F,
) -> F::Output {
    let Some(token) = context.meta.get_progress_token() else {
        return call(hooks).await;
    };
    let (sender, mut reports) = broadcast::channel(BACKLOG);
    hooks.listener = Some(Arc::new(move |event: &Event<'_>| {
        if let Stage::Progress { message, done, total } = event.stage() {
            _ = sender.send(Report { message: message.to_owned(), done, total });
        }
    }));
    let mut outcome = pin!(call(hooks));
    let mut counter = Counter { token, last: None };
    let follow = async {
        let mut latest = Report { message: "Running.".to_owned(), done: None, total: None };
        loop {
            match timeout(HEARTBEAT, reports.recv()).await {
                Ok(Ok(report)) => latest = report,
                Ok(Err(RecvError::Lagged(_))) => continue,
                Ok(Err(RecvError::Closed)) => return,
                Err(_) => {}
            }
            _ = context.peer.notify_progress(counter.next(&latest)).await;
        }
    };
    let outcome = tokio::select! {
        biased;
        outcome = &mut outcome => outcome,
        () = follow => outcome.await,
    };
    let flush = async {
        while !reports.is_empty() {
            if let Ok(report) = reports.try_recv() {
                _ = context.peer.notify_progress(counter.next(&report)).await;
            }
        }
    };
    _ = timeout(FLUSH_TIMEOUT, flush).await;
    outcome
}

/// Numbers the notifications of one call. Each has to be higher than the last.
struct Counter {
    token: ProgressToken,
    last: Option<f64>,
}

impl Counter {
    fn next(&mut self, report: &Report) -> ProgressNotificationParam {
        let progress = match (report.done, self.last) {
            (Some(done), Some(last)) => done.max(last.next_up()),
            (Some(done), None) => done,
            (None, last) => last.unwrap_or(0.0) + 1.0,
        };
        self.last = Some(progress);
        let mut notification = ProgressNotificationParam::new(self.token.clone(), progress);
        notification.total = report.total;
        notification.with_message(&report.message)
    }
}
