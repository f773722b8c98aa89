//! What OpenAI's two APIs need to know of its own models. Other servers refuse these fields.

use crate::dialect::prompt::Prompt;

/// The version in a name such as `gpt-5.6-sol` or `ft:gpt-4o:acme`, as `(5, 6)` or `(4, 0)`.
pub(crate) fn gpt_version(model: &str) -> Option<(u32, u32)> {
    let rest = model.trim_start_matches("ft:").trim_start_matches("chat").strip_prefix("gpt-")?;
    let number = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
    // Azure writes GPT-3.5 without its point.
    let major = if major == "35" { "3" } else { major };
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// Whether the name is that of a reasoning model of OpenAI's: GPT-5 or later, or such as `o3`.
pub(super) fn reasons(model: &str) -> bool {
    matches!(model.as_bytes(), [b'o', b'1'..=b'9', ..]) || gpt_version(model) >= Some((5, 0))
}

/// A name for the conversation, which routes its requests to the machine that has it cached.
pub(super) fn cache_key(prompt: &Prompt<'_>, model: &str) -> Option<String> {
    let task = prompt.messages.first().filter(|_| reasons(model))?;
    let start = format!("{}{task}", prompt.system.unwrap_or_default());
    Some(format!("haft-{}", &blake3::hash(start.as_bytes()).to_hex()[..32]))
}
