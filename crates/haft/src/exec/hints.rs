//! Telling a model when it was the sandbox that stopped its command, and what to ask for.

use std::path::{Path, PathBuf};

use super::{Reach, view::SandboxView};
use crate::{
    call::path,
    policy::{Access, Cause, Finding, Subject, Verdict, names},
    store::ResolvedPath,
    wording,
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

pub(super) fn hints(view: &SandboxView, output: &str) -> Vec<String> {
    let mut hints = view.host_filter.take_refusals();
    if hints.is_empty() && OFFLINE.iter().any(|sign| output.contains(sign)) {
        hints.push("The sandbox reaches other hosts only through its HTTP proxy, and only those in `allow_hosts`.".into());
    }
    hints.extend(puzzles(view, output));
    let mut told: Vec<PathBuf> = Vec::new();
    for line in output.lines() {
        let refused = REFUSED.iter().any(|sign| line.contains(sign));
        if told.len() == 5 || !(refused || MISSING.iter().any(|sign| line.contains(sign))) {
            continue;
        }
        // The last path in a line is the one that was to be written, and the first may be the program.
        let found = candidates(line)
            .into_iter()
            .rev()
            .find_map(|word| explain(view, word, refused, is_reading(line)));
        if let Some((path, hint)) = found.filter(|(path, _)| !told.contains(path)) {
            told.push(path);
            hints.push(hint);
        }
    }
    if told.is_empty() && output.contains("resource busy") {
        let kept = view
            .scan
            .exceptions
            .keys()
            .filter(|path| !names::is_in_git(path))
            .map(|path| view.files.show(path));
        let kept = wording::list(kept, 10);
        hints.extend((!kept.is_empty()).then(|| {
            format!("The sandbox keeps these in place, unless `allow_write` names them: {kept}.")
        }));
    }
    hints
}

/// Errors that name no path, but that the sandbox may well be behind.
fn puzzles(view: &SandboxView, output: &str) -> impl Iterator<Item = String> {
    let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    let hidden = || view.scan.hidden().map(|(path, _)| path);
    let in_the_way = says(&["unsupported file type", "can only add regular files"]).then(|| {
        let named = hidden().map(|path| view.files.show(path)).find(|name| output.contains(name))?;
        Some(format!("Git tracks `{named}`, but the policy hides it. Leave it out, as in `git add -A -- . ':!{named}'`."))
    });
    let above = || {
        let checkout = view.checkouts.at(&view.cwd).unwrap_or(None);
        checkout.is_some_and(|checkout| view.scan.reach(&checkout.root).is_none())
    };
    let fixed = [
        (
            says(&[
                "fatal: unable to access",
                "Could not read from remote",
                "could not read Username",
            ]),
            "For fetch, pull and push, use the git tool, which asks for the remote and for credentials.",
        ),
        (
            says(&["not a git repository"]) && above(),
            "The repository starts above the workspace, where commands cannot see it.",
        ),
        (
            says(&["kill:"]) && says(&["No such process"]),
            "Each command sees only its own processes. Use the job tool.",
        ),
    ];
    in_the_way
        .flatten()
        .into_iter()
        .chain(fixed.into_iter().filter(|(applies, _)| *applies).map(|(_, hint)| hint.to_owned()))
}

/// Whether an error is evidently about looking at a path, and not about changing it.
fn is_reading(line: &str) -> bool {
    let programs = ["cat", "cd", "ls", "head", "tail", "grep", "find", "stat", "wc", "source"];
    line.split(": ").any(|field| programs.contains(&field))
        || ["cannot stat", "can't open", "can't read"].iter().any(|sign| line.contains(sign))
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

fn explain(
    view: &SandboxView,
    word: &str,
    refused: bool,
    reading: bool,
) -> Option<(PathBuf, String)> {
    let path = path::normalize(&view.cwd.join(word));
    let files = &view.files;
    let reach = view.scan.reach(&path);
    let own = ["/tmp", "/dev", "/proc"].iter().find(|own| path.starts_with(own));
    let is_ours = match (reach, own) {
        (Some(Reach::Write), _) => refused && view.scan.pinned().contains(&path),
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
    let inside = view
        .scan
        .exceptions
        .keys()
        .find(|inside| reach == Some(Reach::Write) && path::within(&path, inside));
    let exception = inside
        .map(PathBuf::as_path)
        .or_else(|| path.ancestors().find(|above| view.scan.exceptions.contains_key(*above)));
    // A repository other than the workspace's own is wanted whole, to be removed.
    let nested =
        |path: &'_ Path| path.ends_with(".git") && path.parent() != Some(files.evaluator.cwd());
    let exception =
        exception.map(|path| path.ancestors().find(|above| nested(above)).unwrap_or(path));
    if reading && exception.is_none() {
        let rule = Subject::Path(Access::Read, path.clone()).rule(&files.evaluator.paths.cwd);
        return Some((
            path,
            format!(
                "Commands cannot see `{name}`. Try the read tool, or have the user add the allow rule `{rule}`."
            ),
        ));
    }
    // Making or replacing a file takes its folder. The home folder is too much to suggest.
    let small = |folder: &&Path| {
        folder.components().count() > 2 && std::env::home_dir().is_none_or(|home| home != *folder)
    };
    let grant = exception.or(path.parent().filter(small)).unwrap_or(&path);
    let findings = files.evaluator.decide_path(
        &ResolvedPath::plain(grant.to_owned(), exception.is_none() || grant.is_dir()),
        Access::Command,
    );
    let is_telling = |finding: &&Finding| {
        finding.verdict == Verdict::Deny
            || matches!(finding.question.cause, Cause::GitUnreadable(_))
    };
    let hint = match findings.iter().rev().find(is_telling) {
        Some(finding) => {
            format!("The sandbox blocked `{name}`. {}", finding.sentence(files.evaluator.cwd()))
        }
        None => format!(
            "`{name}` is outside what the sandbox grants. To ask for it, run the command again with allow_write: [{}].",
            serde_json::Value::from(files.show(grant))
        ),
    };
    Some((path, hint))
}
