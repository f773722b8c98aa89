//! What a sandbox cannot prevent, put right once its command has ended.
//!
//! A mount protects only a path that exists, and nothing stops a command from making a new one.

use std::{path::Path, sync::Arc};

use super::{launch::View, path_scan::PathScan};
use crate::{
    Cancel, Files,
    call::{path::within, random_id},
    exec::Reach,
    policy::names,
    wording,
};

pub(super) fn settle(view: &View) -> Vec<String> {
    // The call may be over, and what its judge knew about repositories is out of date.
    let files = Files {
        evaluator: Arc::new(view.files.evaluator.afresh()),
        cancel: Cancel::new(),
        ..view.files.clone()
    };
    let show = |paths: Vec<&Path>| wording::list(paths.iter().map(|path| files.show(path)), 10);
    let mut notes = Vec::new();

    let made = view.scan.absent.iter().filter(|path| path.symlink_metadata().is_ok());
    let set_aside: Vec<&Path> =
        made.filter(|path| set_aside(&files, path)).map(AsRef::as_ref).collect();
    if !set_aside.is_empty() {
        notes.push(format!(
            "Set aside, because it would change what the user's programs run: {}.",
            show(set_aside)
        ));
    }

    let claimed: Vec<&Path> =
        view.scan.secrets().filter(|path| files.evaluator.hold_if_tracked(path)).collect();
    if !claimed.is_empty() {
        notes.push(format!(
            "Git's index now names a secret file, which stays closed. Take it out again: {}.",
            show(claimed)
        ));
    }

    let mut now = PathScan::default();
    let writable = |root: &&std::path::PathBuf| {
        view.scan.paths.iter().any(|(path, reach)| *reach == Reach::Write && within(root, path))
    };
    for root in view.roots.iter().filter(writable) {
        _ = now.add_root(&files, root);
    }
    let is_new = |path: &&Path| view.scan.reach(path) == Some(Reach::Write);
    // A new repository is one thing, however many protected files it has.
    let whole = |path: &'_ Path| {
        path.ancestors().filter(|above| names::is_in_git(above)).last().map(Path::to_owned)
    };
    let mut created: Vec<_> = now
        .exceptions
        .keys()
        .map(AsRef::as_ref)
        .filter(is_new)
        .map(|path| whole(path).unwrap_or(path.to_owned()))
        .collect();
    created.dedup();
    created.retain(|path| !view.scan.exceptions.keys().any(|old| within(path, old)));
    if !created.is_empty() {
        let created = show(created.iter().map(AsRef::as_ref).collect());
        notes
            .push(format!("The command created {created}, which the policy protects from now on."));
    }
    notes
}

/// Renames through the store, which follows no link that the command may have left on the way.
fn set_aside(files: &Files, path: &Path) -> bool {
    let Ok((store, inner)) = files.mounts().store(path) else { return false };
    let aside = inner.with_added_extension(format!("set-aside-{}", random_id()));
    store.rename(inner, &aside, &crate::store::Expect::Absent).unwrap_or(false)
}
