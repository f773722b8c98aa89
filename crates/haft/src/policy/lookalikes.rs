//! Finding the file that a path means, when a name in it only looks like the real one.
//!
//! This comes before the decision, so that the policy decides on the file that will be opened.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{Access, Evaluator, Verdict};
use crate::{
    Error, Result,
    call::{
        path,
        spelling::{escaped, fold, from_shown, may_stand_for_another, shown},
    },
    store::{Entry, Kind, Mount},
    wording::list,
};

/// How many look-alikes an error names.
const MAX_NAMED: usize = 10;

/// What a folder has under a name.
enum Lookup {
    AsSpelled,
    Lookalike(OsString),
    Nothing,
}

/// `given` with each name spelled as its folder has it, or `None` if that changes nothing.
///
/// A name that exists always stands for itself. It is an error if one does not, and several look
/// like it.
pub(crate) fn respell(evaluator: &Evaluator, given: &Path) -> Result<Option<PathBuf>> {
    if !given.to_str().is_some_and(may_stand_for_another) {
        return Ok(None);
    }
    let place = evaluator.resolve_to_read(given, false)?;
    // A refusal must not tell what is in a folder that the policy hides.
    let is_denied = verdict(evaluator, &place.path, place.is_folder) == Verdict::Deny;
    if is_denied || !is_missing(evaluator, &place.path) {
        return Ok(None);
    }

    let is_on_a_disk = evaluator.paths.mounts.find(&place.path).is_some_and(Mount::is_a_disk);
    let mut meant = PathBuf::new();
    let mut exists = true;
    for name in given {
        let Some(text) = name.to_str().filter(|text| may_stand_for_another(text)) else {
            meant.push(name);
            continue;
        };
        match if exists { look_up(evaluator, &meant, text)? } else { Lookup::Nothing } {
            Lookup::AsSpelled => meant.push(name),
            Lookup::Lookalike(real) => meant.push(real),
            Lookup::Nothing => {
                exists = false;
                // So a name that is not UTF-8 stays what it is when its file moves.
                let bytes = from_shown(text).filter(|_| is_on_a_disk);
                meant.push(bytes.as_deref().unwrap_or(name));
            }
        }
    }
    Ok((meant != given).then_some(meant))
}

fn look_up(evaluator: &Evaluator, parent: &Path, name: &str) -> Result<Lookup> {
    let spelled = evaluator.resolve_to_read(&parent.join(name), false)?.path;
    let Some(folder) = path::parent(&spelled).filter(|_| is_missing(evaluator, &spelled)) else {
        return Ok(Lookup::AsSpelled);
    };
    let mut entries = evaluator.paths.mounts.list(folder).unwrap_or_default();
    let as_shown = shown(name.as_ref());
    let folded = fold(&as_shown);
    entries.retain(|entry| {
        let own = shown(entry.name());
        fold(&own) == folded || (!own.is_ascii() && escaped(&own) == name)
    });
    // Escapes are exact, which is how a caller chooses among several.
    let is_exact = |entry: &&Entry| {
        let own = shown(entry.name());
        own == name || escaped(&own) == name
    };
    let exact: Vec<&Entry> = entries.iter().filter(is_exact).collect();
    if let ([only], _) | (_, &[only]) = (&entries[..], &exact[..]) {
        return Ok(Lookup::Lookalike(only.name().to_owned()));
    }

    let mut names = Vec::new();
    for entry in entries {
        let path = folder.join(entry.name());
        if verdict(evaluator, &path, entry.kind() == Kind::Folder) == Verdict::Allow {
            names.push(format!("`{}`", escaped(&shown(entry.name()))));
        }
    }
    if names.is_empty() {
        return Ok(Lookup::Nothing);
    }
    names.sort();
    let error = Error::invalid(format!(
        "nothing has this very name, and it looks the same as {}. Give the name with those escapes.",
        list(names, MAX_NAMED)
    ));
    Err(error.about(path::show(evaluator.cwd(), &spelled)))
}

fn is_missing(evaluator: &Evaluator, path: &Path) -> bool {
    matches!(evaluator.paths.mounts.stat(path), Ok(None))
}

fn verdict(evaluator: &Evaluator, path: &Path, is_folder: bool) -> Verdict {
    evaluator.real_path(path, is_folder, Access::Read).0
}
