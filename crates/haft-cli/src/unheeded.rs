//! Settings that look like restrictions, and do nothing.

use haft::Runtime;

use crate::{Result, Setup, tools};

/// Says so before any call is made.
pub(crate) fn warn(setup: &Setup, runtime: &Runtime) -> Result {
    // An imported tool's name is checked once its server has listed its tools: see `imports`.
    let rules = if setup.imports.is_empty() { rules(runtime) } else { Vec::new() };
    tools::warn(&Vec::from_iter(file(setup, runtime).into_iter().chain(rules)))
}

pub(crate) fn file(setup: &Setup, runtime: &Runtime) -> Option<String> {
    let stray = runtime.cwd().join("haft.toml").canonicalize().ok()?;
    (setup.config().and_then(|file| file.canonicalize().ok()) != Some(stray)).then(|| {
        "The workspace has a haft.toml, which is not read unless you pass it with --config.".into()
    })
}

pub(crate) fn rules(runtime: &Runtime) -> Vec<String> {
    let is_unknown = |name: &str| {
        !name.contains(['*', '?', '[', '{'])
            && runtime.tool(name).is_none()
            && runtime.tool(&name.to_lowercase()).is_none()
            && runtime.tools().all(|spec| spec.category() != name)
    };
    let rules = runtime.rules();
    let idle = rules.iter().filter(|(_, rule)| {
        rule.strip_prefix("tool(").and_then(|rest| rest.strip_suffix(')')).is_some_and(is_unknown)
    });
    idle.map(|(_, rule)| format!("The rule `{rule}` names no tool.")).collect()
}
