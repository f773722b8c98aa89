//! Just enough of the shell's syntax to add arguments to one command of a line.

use std::ops::Range;

/// A word, without its quotes, and where it is in the line.
#[derive(Clone)]
pub(crate) struct Word {
    pub text: String,
    pub span: Range<usize>,
}

/// The words of each simple command, without redirections.
///
/// Quoted text stays text only if the shell is not inside something else where it is put. So
/// this gives `None` for whatever it cannot be sure of, such as a here-document.
pub(crate) fn commands(line: &str) -> Option<Vec<Vec<Word>>> {
    let token = pattern!(concat!(
        r"^(?:([ \t]+|\\\n|#[^\n]*)|(\d*(?:>>|>&|<&|>\||>|<)|&>>?)|([;&|()\n])|((?:",
        r#"[^ \t\n;&|()<>'"\\$`]|\\.|'[^']*'|\$\w|\$\([\w ./-]*\)|\$\{\w+\}"#,
        r#"|"(?:[^"\\$`]|\\.|\$\w|\$\([\w ./-]*\)|\$\{\w+\})*\$?")+))"#
    ));
    let mut commands = vec![Vec::new()];
    let mut start = 0;
    let mut redirected = false;
    while start < line.len() {
        let rest = &line[start..];
        if rest.starts_with("<<") || rest.starts_with("((") {
            return None;
        }
        let [blank, redirection, operator, word] = token.groups(rest)?;
        let end = start + blank.len() + redirection.len() + operator.len() + word.len();
        if !operator.is_empty() {
            commands.push(Vec::new());
        } else if !redirection.is_empty() {
            redirected = true;
        } else if !word.is_empty() && redirected {
            // It is the target of the redirection.
            redirected = false;
        } else if !word.is_empty() {
            let text = shlex::split(word)?.join(" ");
            commands.last_mut()?.push(Word { text, span: start..end });
        }
        start = end;
    }
    commands.retain(|words| !words.is_empty());
    Some(commands)
}

/// Quotes a word for a POSIX shell. `shlex` would break a pattern into pieces with different
/// quotes, for the sake of other shells, and a model has to read and edit the result.
pub(crate) fn quote(word: &str) -> String {
    if pattern!(r"^[A-Za-z0-9_./:=,+@-]+$").matches(word) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
