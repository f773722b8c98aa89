//! Hiding what looks like a credential in text that is kept, when nobody has named it a secret.

use std::{borrow::Cow, ops::Range};

use super::is_credential;

/// What stands for a value that was taken out.
pub(crate) const HIDDEN: &str = "[hidden]";

/// Hides the password of a URL, and the value in `token=…` and in a header such as `X-Api-Key: …`.
pub(crate) fn redact(text: &str) -> Cow<'_, str> {
    let mut redacted = String::new();
    let mut done = 0;
    for at in memchr::memchr2_iter(b':', b'=', text.as_bytes()) {
        if at >= done
            && let Some(value) = value_after(text, at)
        {
            redacted.extend([&text[done..value.start], HIDDEN]);
            done = value.end;
        }
    }
    if done == 0 { text.into() } else { (redacted + &text[done..]).into() }
}

/// The credential that follows the `:` or `=` at `at`, if one does.
fn value_after(text: &str, at: usize) -> Option<Range<usize>> {
    let before = &text[..at];
    let after = &text[at + 1..];
    let name = &before[before
        .trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        .len()..];
    let until = |rest: &str, ends: &str| {
        let start = text.len() - rest.len();
        Some(start..start + rest.find(|c| ends.contains(c)).unwrap_or(rest.len()))
            .filter(|value| !value.is_empty())
    };
    if text[at..].starts_with('=') {
        if !is_credential(name) {
            return None;
        }
        return until(after.trim_start_matches(['"', '\'']), "=&\"' \t\r\n;");
    }
    if let Some(rest) = after.strip_prefix("//") {
        let authority = until(rest, "/?#\"' \t\r\n")?;
        let user = text[authority.clone()].rsplit_once('@')?.0;
        return Some(
            authority.start + user.find(':').map_or(0, |colon| colon + 1)
                ..authority.start + user.len(),
        );
    }
    // A bare `key: value` is more likely to be prose or YAML.
    let is_header = name.contains('-')
        || ["authorization", "cookie"].iter().any(|own| own.eq_ignore_ascii_case(name));
    if !is_header || !is_credential(name) {
        return None;
    }
    until(after.trim_start_matches(' '), "\"'\r\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_credentials_go() {
        for (text, expected) in [
            (
                "https://me:pw@host/a?api_key=k1&q=é",
                "https://me:[hidden]@host/a?api_key=[hidden]&q=é",
            ),
            ("git push https://tok@host:22/r", "git push https://[hidden]@host:22/r"),
            (
                "curl -H 'Authorization: Bearer k' -H \"X-Api-Key:k\" u",
                "curl -H 'Authorization: [hidden]' -H \"X-Api-Key:[hidden]\" u",
            ),
            ("A_TOKEN=\"k\" make --password=k;", "A_TOKEN=\"[hidden]\" make --password=[hidden];"),
            (
                "key: value, key == 1, key==2, http://host:80/a@b, token=",
                "key: value, key == 1, key==2, http://host:80/a@b, token=",
            ),
        ] {
            assert_eq!(super::redact(text), expected);
        }
    }
}
