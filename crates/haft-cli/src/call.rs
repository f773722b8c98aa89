//! `haft call`

use haft::{Cancel, policy::Terminal};

use crate::{Result, Setup, cancel_on_interruption, report, request::Request, usage};

pub(crate) fn run(setup: &Setup, request: &Request) -> Result {
    setup.check_root()?;
    let mut builder = setup.builder()?;
    if let Some(terminal) = Terminal::open() {
        builder = builder.approver(terminal);
    }
    let runtime = builder.call_unlisted(true).build().map_err(usage)?;
    crate::stray_config::warn(setup, &runtime)?;
    setup
        .block_on(crate::unless_interrupted(setup.imports.start_for(&runtime, &request.tool)))??;
    let cancel = Cancel::new();
    let call = request.call(&runtime)?.with_cancel(&cancel);
    let outcome =
        setup.block_on(async { cancel_on_interruption(&cancel, runtime.call(call)).await })?;
    setup.block_on(runtime.shutdown());

    let reported = report(&outcome, request.json);
    match outcome.error() {
        Some(error) if runtime.tool(&request.tool).is_none() => Err(usage(error)),
        _ => reported,
    }
}
