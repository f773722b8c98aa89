//! Choosing tools by name and by group.

use crate::{Error, Result, Spec, wording};

/// The names in the `base` set, in its order. Those that are not available are left out of it.
pub const BASE: &[&str] =
    &["read", "find", "grep", "patch", "write", "write_plan", "bash", "agent"];

/// Says for each tool whether it is chosen. With nothing to include, all are.
pub(crate) fn select(specs: &[&Spec], include: &[String], exclude: &[String]) -> Result<Vec<bool>> {
    let mut known = vec!["all", "base"];
    for name in specs.iter().map(|spec| spec.category()).chain(specs.iter().map(|spec| spec.name()))
    {
        if !known.contains(&name) {
            known.push(name);
        }
    }
    let spelled = |names: &[String]| -> Result<Vec<&str>> {
        let find = |name: &String| {
            let exact = known.iter().find(|known| *known == name);
            let found =
                exact.or_else(|| known.iter().find(|known| wording::same_name(known, name)));
            found
                .copied()
                .ok_or_else(|| Error::invalid(wording::unknown("tool or group", name, &known)))
        };
        names.iter().map(find).collect()
    };
    let include = spelled(include)?;
    let exclude = spelled(exclude)?;
    if let Some(both) = include.iter().find(|name| exclude.contains(name)) {
        return Err(Error::invalid(format!("`{both}` is both included and excluded.")));
    }

    let chosen = specs.iter().map(|spec| {
        let groups =
            ["all", spec.category(), if BASE.contains(&spec.name()) { "base" } else { "all" }];
        let in_group = |names: &[&str]| names.iter().any(|name| groups.contains(name));
        // A tool's own name says more than the name of its group.
        include.contains(&spec.name())
            || (include.is_empty() || in_group(&include))
                && !(exclude.contains(&spec.name()) || in_group(&exclude))
    });
    Ok(chosen.collect())
}
