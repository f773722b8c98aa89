//! The keys that a model can send to a terminal by name.

/// Ctrl-D, which ends a terminal's input.
pub(super) const END_OF_INPUT: char = '\x04';

const NAMED: [(&str, &str); 11] = [
    ("enter", "\r"),
    ("tab", "\t"),
    ("esc", "\x1b"),
    ("escape", "\x1b"),
    ("space", " "),
    ("backspace", "\x7f"),
    ("up", "\x1b[A"),
    ("down", "\x1b[B"),
    ("right", "\x1b[C"),
    ("left", "\x1b[D"),
    ("eof", "\x04"),
];

/// What `input` stands for, if all of it names a key: `<up>`, or Ctrl-C as `^C`, `C-c`, `ctrl+c`,
/// `<ctrl-c>` or a `\x03` that is spelled out.
pub(super) fn key(input: &str) -> Option<String> {
    let input = input.to_ascii_lowercase();
    let bracketed = input.strip_prefix('<').and_then(|it| it.strip_suffix('>'));
    if let Some((_, keys)) = NAMED.iter().find(|(name, _)| Some(*name) == bracketed) {
        return Some((*keys).to_owned());
    }
    let name = bracketed.unwrap_or(&input);
    let after = |starts: &[&str]| starts.iter().find_map(|start| name.strip_prefix(start));
    let code = match (after(&["^", "c-", "ctrl-", "ctrl+"]), after(&["\\x", "\\u00"])) {
        (Some(letter), _) if letter.len() == 1 => letter.as_bytes()[0].to_ascii_uppercase() ^ 0x40,
        (_, Some(digits)) if digits.len() == 2 => u8::from_str_radix(digits, 16).ok()?,
        _ => return None,
    };
    code.is_ascii_control().then(|| char::from(code).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_known_in_each_usual_spelling_and_text_is_left_alone() {
        for spelling in ["^C", "C-c", "ctrl+c", "Ctrl-C", "<ctrl-c>", "\\x03", "\\u0003"] {
            assert_eq!(key(spelling).as_deref(), Some("\x03"), "{spelling}");
        }
        assert_eq!(key("<Up>").as_deref(), Some("\x1b[A"));
        for text in ["up", "up\n", "^1", "^C\n", "c-12", "\\x41", "<b>", "^é", ""] {
            assert_eq!(key(text), None, "{text}");
        }
    }
}
