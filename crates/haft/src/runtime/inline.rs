//! Doing one tool's work within another's call.

use serde_json::Value;

use super::{Cx, SharedTool};
use crate::{Effect, Output, Result, call::secrets::Mask};

impl Cx {
    /// Does another tool's work as a part of this call, under this call's effects. If those are
    /// unknown, or it is a command and this call `may_run` one, what it needs is requested.
    #[allow(dead_code, reason = "for programs")]
    pub(crate) async fn inline(
        &self,
        tool: &SharedTool,
        arguments: &Value,
        may_run: bool,
    ) -> Result<Output> {
        let tool = tool.bind(arguments)?;
        let effects = tool.effects()?;
        let mask = &self.state().shared().mask;
        if let Some(found) = mask.found_in(arguments).filter(|_| effects.iter().any(Effect::writes))
        {
            return Err(Mask::refusal(&found));
        }
        let is_unknown = self.current_files().grant.has(&Effect::Unknown);
        let command = effects.iter().find_map(|effect| match effect {
            Effect::Run { command, .. } => Some(command.clone()),
            _ => None,
        });
        match command {
            Some(line) if is_unknown || may_run => self.request_showing(effects, line).await?,
            // A change requests its own paths, with a diff.
            None if is_unknown && !effects.iter().any(Effect::writes) => {
                self.request(effects).await?
            }
            _ => {}
        }
        let mut result = tool.run(self.state().clone()).await;
        match &mut result {
            Ok(output) => {
                output.fold_notes();
                mask.parts(&mut output.text, &mut output.data);
            }
            Err(error) => {
                let (message, data) = error.parts_mut();
                mask.parts(message, data);
            }
        }
        result
    }
}
