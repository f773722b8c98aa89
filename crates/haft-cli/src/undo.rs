//! `haft diff` and `haft undo`, which choose their calls in the same way.

use std::io;

use crate::{Result, Setup, interruption, report, show, show_diff};

#[derive(clap::Args)]
pub(crate) struct Which {
    /// A call from `haft log`, or the beginning of its id [default: the last change that is not undone]
    id: Option<String>,
    /// That call and every later one
    #[arg(long, value_name = "ID", conflicts_with = "id")]
    since: Option<String>,
    /// All the calls of a turn
    #[arg(long, value_name = "NAME", conflicts_with_all = ["id", "since"])]
    turn: Option<String>,
    /// All the calls of a conversation, or with --turn, where to look [default: the latest that changed something]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["id", "since"])]
    conversation: Option<Option<String>>,
}

#[derive(clap::Args)]
pub(crate) struct Undo {
    #[command(flatten)]
    which: Which,
    /// Go ahead even where a file has changed since. What is overwritten is saved first
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Which {
    fn calls(&self) -> haft::journal::Undo {
        use haft::journal::Undo;

        match self {
            Which { id: Some(id), .. } => Undo::call(id),
            Which { since: Some(id), .. } => Undo::since(id),
            Which { turn: Some(turn), conversation: Some(Some(name)), .. } => {
                Undo::turn(turn).in_conversation(name)
            }
            Which { turn: Some(turn), .. } => Undo::turn(turn),
            Which { conversation: Some(Some(name)), .. } => Undo::conversation(name),
            Which { conversation: Some(None), .. } => Undo::last_conversation(),
            _ => Undo::last(),
        }
    }

    pub(crate) fn diff(&self, setup: &Setup) -> Result {
        setup.check_root()?;
        let runtime = setup.onlooker()?;
        match setup.block_on(runtime.diff(self.calls()))? {
            diff if diff.is_empty() => show(io::stderr(), "No file changed."),
            diff => show_diff(&diff, ""),
        }
    }
}

impl Undo {
    pub(crate) fn run(&self, setup: &Setup) -> Result {
        setup.check_root()?;
        let runtime = setup.onlooker()?;
        setup.block_on(self.undo(&runtime))
    }

    async fn undo(&self, runtime: &haft::Runtime) -> Result {
        let first = interruption()?;
        let undoing = runtime.undo(self.which.calls().force(self.force));
        let second_interrupt = async {
            first.await;
            show(io::stderr(), "Finishing the undo. Interrupt again to give up.")?;
            interruption()?.await;
            Err(crate::Failure::Failed(
                "Interrupted. `haft log` shows whether the undo was made.".into(),
            ))
        };
        tokio::select! {
            outcome = undoing => report(&outcome, self.json),
            failure = second_interrupt => failure,
        }
    }
}
