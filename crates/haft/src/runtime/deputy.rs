//! The work that a guest does in a call's place, beside the files.

use serde_json::Value;

use crate::{
    Command, Files, Find, Found, Output, Result, commands::Launching, policy::Informant,
    search::Grep, store::Distant,
};

pub(crate) trait Deputy: Distant + Informant {
    /// What the guest is lent of the policy, so that it can act for one call.
    fn policy(&self, files: &Files) -> Value;

    fn find(&self, files: &Files, query: &Find) -> Result<Found>;

    fn grep(&self, files: &Files, query: &Grep) -> Result<Output>;

    /// Does in the guest what [`launch`](crate::commands::launch) does here.
    fn launch(
        &self,
        files: &Files,
        command: &Command,
        script: &str,
        has_input: bool,
        merges_output: bool,
    ) -> Result<Launching>;
}
