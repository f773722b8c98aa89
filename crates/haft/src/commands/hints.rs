//! Telling a model when it was the sandbox that stopped its command, and what to ask for.

use std::path::{Path, PathBuf};

use super::launch::View;
use crate::{
    exec::Reach,
    path,
    policy::{Access, Finding, Verdict},
    store::Place,
};

const REFUSED: [&str; 6] = [
    "Read-only file system",
    "Permission denied",
    "resource busy",
    "Operation not permitted",
    "EROFS",
    "EACCES",
];
const MISSING: [&str; 3] = ["No such file or directory", "Directory nonexistent", "ENOENT"];
const OFFLINE: [&str; 5] = [
    "Network is unreachable",
    "Temporary failure in name resolution",
    "Could not resolve host",
    "EAI_AGAIN",
    "ENETUNREACH",
];

pub(crate) fn hints(view: &View, output: &str) -> Vec<String> {
    let mut hints = view.gate.take_refusals();
    if hints.is_empty() && OFFLINE.iter().any(|sign| output.contains(sign)) {
        hints.push("The sandbox reaches other hosts only through its HTTP proxy, and only those in `allow_hosts`.".into());
    }
    let mut told: Vec<PathBuf> = Vec::new();
    for line in output.lines() {
        let refused = REFUSED.iter().any(|sign| line.contains(sign));
        if told.len() == 3 || !(refused || MISSING.iter().any(|sign| line.contains(sign))) {
            continue;
        }
        // The last path in a line is the one that was to be written, and the first may be the program.
        let found =
            candidates(line).into_iter().rev().find_map(|word| explain(view, word, refused));
        if let Some((path, hint)) = found.filter(|(path, _)| !told.contains(path)) {
            told.push(path);
            hints.push(hint);
        }
    }
    hints
}

/// The parts of an error message that could be paths.
fn candidates(line: &str) -> Vec<&str> {
    let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2);
    let fields =
        line.rsplit(": ").skip(1).take(1).filter(|field| !field.contains(['\'', '"', '`', '‘']));
    // Without quotes, a path is the whole field or its last word.
    let fields = fields.map(|field| {
        if field.starts_with(['/', '.']) {
            field
        } else {
            field.rsplit(' ').next().unwrap_or(field)
        }
    });
    fields.chain(quoted).filter(|word| !word.is_empty() && word.len() < 1000).collect()
}

fn explain(view: &View, word: &str, refused: bool) -> Option<(PathBuf, String)> {
    let path = path::normalize(&view.cwd.join(word));
    let (files, reach) = (&view.files, view.survey.reach(&path));
    let own = ["/tmp", "/dev", "/proc"].iter().find(|own| path.starts_with(own));
    let is_ours = match (reach, own) {
        (Some(Reach::Write), _) => refused && view.survey.pinned().contains(&path),
        (Some(_), _) => refused,
        // The sandbox has its own `/tmp`, where a folder of the host's is simply missing.
        (None, Some(&"/tmp")) => {
            path.parent().is_some_and(|folder| folder != "/tmp" && folder.is_dir())
        }
        (None, own) => own.is_none(),
    };
    if !is_ours {
        return None;
    }
    let name = files.show(&path);
    if reach == Some(Reach::Write) {
        return Some((
            path,
            format!("The sandbox keeps `{name}` in place, because it holds a protected path."),
        ));
    }
    let exception = path.ancestors().find(|above| view.survey.exceptions.contains_key(*above));
    // Making or replacing a file takes its folder. The home folder is too much to suggest.
    let small = |folder: &&Path| {
        folder.components().count() > 2 && std::env::home_dir().is_none_or(|home| home != *folder)
    };
    let grant = exception.or(path.parent().filter(small)).unwrap_or(&path);
    let mut findings = Vec::new();
    files.judge.place(
        &Place::plain(grant.to_owned(), exception.is_none() || grant.is_dir()),
        Access::Command,
        &mut findings,
    );
    let hint = match findings
        .iter()
        .rev()
        .find(|finding: &&Finding| finding.verdict == Verdict::Deny)
    {
        Some(finding) => {
            format!("The sandbox blocked `{name}`. {}", finding.sentence(files.judge.cwd()))
        }
        None => format!(
            "`{name}` is outside what the sandbox grants. To ask for it, run the command again with allow_write: [{}].",
            serde_json::Value::from(files.show(grant))
        ),
    };
    Some((path, hint))
}
