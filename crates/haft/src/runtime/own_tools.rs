//! Tools that one call brings with it.

use std::sync::Arc;

use super::{Runtime, hooks::OwnTools, register::register};
use crate::{
    Result, SharedTool,
    policy::{Verdict, decide_call},
};

#[allow(dead_code, reason = "for programs, and the journal")]
impl Runtime {
    /// A tool that has the name and the group of one of the runtime's is held to that one's settings.
    pub(crate) fn own_tools(
        &self,
        tools: impl IntoIterator<Item = SharedTool>,
    ) -> Result<OwnTools> {
        let register = |mut tool: SharedTool| {
            let name = tool.spec().name().to_owned();
            if let Some(namesake) = self.0.catalog.get(&name).map(|it| &it.tool)
                && namesake.spec().category() == tool.spec().category()
            {
                tool.folder.clone_from(&namesake.folder);
                tool.limits.clone_from(&namesake.limits);
                if namesake.spec().needs_confirmation() {
                    tool = tool.require_approval();
                }
            }
            let registered = register(tool, &self.0.paths, &self.0.limits);
            registered.map(Arc::new).map_err(|error| error.about(format_args!("The tool `{name}`")))
        };
        tools.into_iter().map(register).collect::<Result<_>>().map(OwnTools)
    }

    /// Whether a tool is offered, and nothing but the effects of a call to it could stand in the way.
    pub(crate) fn offers_freely(&self, name: &str) -> bool {
        let Some(tool) = self.0.catalog.get(name).filter(|_| self.offers_named(name)) else {
            return false;
        };
        let evaluator = self.files_without_grant(crate::call::DEFAULT_CALLER).evaluator;
        let findings = decide_call(&evaluator, &tool.name, tool.tool.spec(), &[], None);
        tool.folder.is_none() && findings.iter().all(|finding| finding.verdict == Verdict::Allow)
    }

    pub(crate) fn has_approver(&self) -> bool {
        self.0.approver.is_some()
    }
}
