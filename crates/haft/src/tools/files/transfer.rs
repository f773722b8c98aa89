//! `copy` and `move`.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::changing::Change;
use crate::{Effect, Effects, Extent, Output, Plan, Result, Spec};

#[derive(Deserialize, JsonSchema)]
struct Route {
    source: String,
    /// The whole new path. If it ends in `/`, the source goes into that folder.
    destination: String,
    /// Replace a file that is there, or merge into a folder.
    #[serde(default)]
    overwrite: bool,
}

impl Route {
    fn spec(name: &str, description: &str) -> Spec {
        super::spec::<Route>(name, description)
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
pub(super) struct Copy(Route);

impl Change for Copy {
    fn spec() -> Spec {
        Route::spec("copy", "Copies a file or a folder, and makes any missing parent folders.")
    }

    fn effects(&self) -> Result<Effects> {
        Ok(Effects::none().read_tree(&self.0.source).write_tree(self.0.destination()))
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Result<Output> {
        let (tree, to) =
            plan.copy(self.0.source.as_ref(), &self.0.destination(), self.0.overwrite)?;
        let from = plan.files.show(tree.root());
        let to = plan.files.show(&to);
        Ok(format!("Copied {from}{} to {to}.", tree.contents()).into())
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Move(Route);

impl Change for Move {
    fn spec() -> Spec {
        Route::spec(
            "move",
            "Moves or renames a file or a folder, and makes any missing parent folders.",
        )
    }

    fn effects(&self) -> Result<Effects> {
        let destination = Effect::Write { path: self.0.destination(), extent: Extent::Entry };
        Ok(Effects::none().remove(&self.0.source).with(destination))
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Result<Output> {
        let (tree, to) =
            plan.rename(self.0.source.as_ref(), &self.0.destination(), self.0.overwrite)?;
        let from = plan.files.show(tree.root());
        let to = plan.files.show(&to);
        Ok(format!("Moved {from}{} to {to}.", tree.contents()).into())
    }
}
