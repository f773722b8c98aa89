//! `haft run`

use std::{io, pin::pin, sync::Arc};

use haft::{Builder, Cancel, ErrorKind, agent::Agent, policy::Terminal};

use crate::{Failure, Result, Setup, interruption, progress::Progress, show, usage};

/// The tools that are offered only if chosen. A server's client has a plan of its own; we have none.
const OPT_IN: [&str; 2] = ["data", "http"];

#[derive(clap::Args)]
pub(crate) struct Run {
    /// What the agent is to do
    task: String,
    /// How many replies the model may take [default: 50]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
}

impl Run {
    pub(crate) async fn run(&self, setup: &Setup) -> Result {
        if self.task.trim().is_empty() {
            return Err(usage("The task is empty. Say what the agent is to do."));
        }
        setup.check_root()?;
        let (builder, model) = setup.builder_and_model(None, &OPT_IN)?;
        let model = model.ok_or_else(|| {
            usage("There is no model. Pass --model PROVIDER:NAME, or add [model] to haft.toml.")
        })?;
        let builder = Terminal::open().into_iter().fold(builder, Builder::approver);
        let runtime = builder.build().map_err(usage)?;
        crate::tools::warn(runtime.skill_problems())?;
        crate::unheeded::warn(setup, &runtime)?;
        setup.imports.start(&runtime).await;
        setup.imports.warn();

        let cancel = Cancel::new();
        let progress = Arc::new(Progress::default());
        let listener = progress.clone();
        let agent = Agent::builder(&runtime, model)
            .max_turns(self.max_turns.map_or(runtime.limits().agent_turns, |turns| turns as usize))
            .cancel(&cancel)
            .listener(move |event| listener.on_event(event))
            .build()
            .map_err(usage)?;
        let mut run = pin!(agent.run(&self.task));
        let transcript = tokio::select! {
            transcript = &mut run => transcript,
            () = interruption()? => {
                cancel.cancel();
                run.await
            }
        };
        runtime.shutdown().await;

        progress.finish(&transcript);
        match transcript.error() {
            None => show(io::stdout(), transcript.text()),
            Some(error) if error.kind() == ErrorKind::InvalidArguments => Err(usage(error)),
            Some(error) => Err(Failure::from(error)),
        }
    }
}
