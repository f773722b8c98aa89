use schemars::JsonSchema;
use serde::Deserialize;

use super::changing::Change;
use crate::{Effects, Output, Plan, Result, Spec};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Delete {
    path: String,
    /// Needed for a folder that is not empty.
    #[serde(default)]
    recursive: bool,
}

impl Change for Delete {
    fn spec() -> Spec {
        super::spec::<Delete>("delete", "Deletes a file, a link or a folder.").with_idempotent(true)
    }

    fn effects(&self) -> Result<Effects> {
        Ok(Effects::none().remove(&self.path))
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Result<Output> {
        let tree = plan.delete(self.path.as_ref(), self.recursive)?;
        Ok(format!("Deleted {}{}.", plan.files.show(tree.root()), tree.contents()).into())
    }
}
