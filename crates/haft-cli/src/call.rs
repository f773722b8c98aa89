//! `haft call`

use std::{io, pin::pin};

use haft::{Builder, Cancel, policy::Terminal};

use crate::{Failure, Result, Setup, interruption, request::Request, show, usage};

pub(crate) async fn run(setup: &Setup, request: &Request) -> Result {
    setup.check_root()?;
    let builder = Terminal::open().into_iter().fold(setup.builder()?, Builder::approver);
    let runtime = builder.call_unlisted(true).build().map_err(usage)?;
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

    if request.json {
        show(io::stdout(), &serde_json::json!(outcome).to_string())?;
    }
    match outcome.error() {
        None if request.json => Ok(()),
        None => show(io::stdout(), outcome.text()),
        Some(error) if runtime.tool(&request.tool).is_none() => Err(usage(error)),
        Some(_) if request.json => Err(Failure::Reported),
        Some(error) => Err(Failure::Failed(format!("{}: {error}", error.kind()))),
    }
}
