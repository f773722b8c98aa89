//! `haft call`

use std::pin::pin;

use haft::{Builder, Cancel, policy::Terminal};

use crate::{Result, Setup, interruption, report, request::Request, usage};

pub(crate) async fn run(setup: &Setup, request: &Request) -> Result {
    setup.check_root()?;
    let builder = Terminal::open().into_iter().fold(setup.builder()?, Builder::approver);
    let runtime = builder.call_unlisted(true).build().map_err(usage)?;
    crate::unheeded::warn(setup, &runtime)?;
    setup.imports.start_for(&runtime, &request.tool).await?;
    let cancel = Cancel::new();
    let mut call = pin!(runtime.call(request.call(&runtime)?.with_cancel(&cancel)));
    let outcome = tokio::select! {
        outcome = &mut call => outcome,
        () = interruption()? => {
            cancel.cancel();
            call.await
        }
    };

    runtime.shutdown().await;

    let reported = report(&outcome, request.json);
    match outcome.error() {
        Some(error) if runtime.tool(&request.tool).is_none() => Err(usage(error)),
        _ => reported,
    }
}
