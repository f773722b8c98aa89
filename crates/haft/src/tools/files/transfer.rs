//! `copy` and `move`.

use std::path::{Path, PathBuf};

use haft::{Effects, Output, Plan, Result, Spec, Transfer};
use schemars::JsonSchema;
use serde::Deserialize;

use super::changing::{Change, describe};

#[derive(Deserialize, JsonSchema)]
struct Args {
    source: String,
    /// The whole new path. If it ends in `/`, the source goes into that folder.
    destination: String,
    /// Replace a file that is there, or merge into a folder.
    #[serde(default)]
    overwrite: bool,
}

impl Args {
    fn spec(name: &str, description: &str) -> Spec {
        Spec::new::<Args>(name, description)
            .with_category("files")
            .with_aliases("source", &["source_path", "src", "from", "old_path", "path"])
            .with_aliases(
                "destination",
                &["destination_path", "dest", "dst", "to", "target", "new_path"],
            )
    }

    fn destination(&self) -> PathBuf {
        let into = self.destination.ends_with('/') && !self.source.ends_with('/');
        match Path::new(&self.source).file_name().filter(|_| into) {
            Some(name) => Path::new(&self.destination).join(name),
            None => self.destination.clone().into(),
        }
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Copy {
    args: Args,
}

impl Change for Copy {
    fn spec() -> Spec {
        Args::spec("copy", "Copies a file or a folder, and makes any missing parent folders.")
    }

    fn effects(&self) -> Result<Effects> {
        Ok(Effects::none().read_tree(&self.args.source).write_tree(self.args.destination()))
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Result<Output> {
        let copied = plan.copy(&self.args.source, self.args.destination(), self.args.overwrite)?;
        Ok(report("Copied", &copied, plan))
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Move {
    args: Args,
}

impl Change for Move {
    fn spec() -> Spec {
        Args::spec(
            "move",
            "Moves or renames a file or a folder, and makes any missing parent folders.",
        )
    }

    fn effects(&self) -> Result<Effects> {
        // A link at the destination is replaced, and not written through.
        Ok(Effects::none().remove(&self.args.source).remove(self.args.destination()))
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Result<Output> {
        let moved = plan.rename(&self.args.source, self.args.destination(), self.args.overwrite)?;
        Ok(report("Moved", &moved, plan))
    }
}

fn report(verb: &str, transfer: &Transfer, plan: &Plan<'_>) -> Output {
    let source = describe(transfer.source(), plan);
    let destination = plan.show(transfer.destination());
    Output::text(format!("{verb} {source} to {destination}."))
}
