use haft::{Effects, Output, Plan, Result, Spec};
use schemars::JsonSchema;
use serde::Deserialize;

use super::changing::{Change, describe};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Delete {
    path: String,
    /// Needed for a folder that is not empty.
    #[serde(default)]
    recursive: bool,
}

impl Change for Delete {
    fn spec() -> Spec {
        Spec::new::<Delete>("delete", "Deletes a file, a link or a folder.")
            .with_category("files")
            .with_idempotent(true)
    }

    fn effects(&self) -> Result<Effects> {
        Ok(Effects::none().remove(&self.path))
    }

    fn plan(&self, plan: &mut Plan<'_>) -> Result<Output> {
        let deleted = plan.delete(&self.path, self.recursive)?;
        Ok(Output::text(format!("Deleted {}.", describe(&deleted, plan))))
    }
}
