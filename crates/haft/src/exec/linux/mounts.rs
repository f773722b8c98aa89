//! From what a command may reach to the mounts and the fence that make it so.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{
    belongings::SHARED_FOLDERS,
    guard::places::{Place, Places},
    network::CONNECT_SCRIPT,
    restrict::landlock_version,
    wire::{AccessRules, STAGE, Sockets, Step},
};
use crate::{
    call::path::{real, within},
    exec::{Confinement, Reach},
};

const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

const LINKS: [(&str, &str); 6] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/var/tmp", "/tmp"),
];

/// Folders at the top that many systems have as links into `/usr`.
const MERGED: [&str; 6] = ["/bin", "/sbin", "/lib", "/lib32", "/lib64", "/home"];

pub(super) const EXCLUDES: &str = "/run/haft/git-excludes";
pub(super) const CONNECT: &str = "/run/haft/connect";

/// The steps that build a command's root, and the fence.
///
/// If the command `is_guarded`, they show whole folders and the guard does the rest. If not, mounts
/// hide and protect too.
/// `caches` are the ones that the helper has mounted: where each is, and where it goes.
pub(super) fn isolated(
    confinement: &Confinement,
    caches: Vec<(PathBuf, PathBuf, Reach)>,
    is_guarded: bool,
) -> (Vec<Step>, AccessRules) {
    let stage = Path::new(STAGE);
    let mut binds: Vec<(PathBuf, PathBuf, Reach)> =
        DEVICES.map(|path| (path.into(), path.into(), Reach::Write)).into();
    binds.extend(
        [("tmp", "/tmp"), ("shm", "/dev/shm")]
            .map(|(own, at)| (stage.join(own), at.into(), Reach::Write)),
    );
    binds.extend(caches);
    let paths = if is_guarded { &confinement.grants } else { &confinement.paths };
    // The guard closes a file by itself. A mount over a folder also hides what is in it from `stat`.
    let paths = paths
        .iter()
        .filter(|(path, reach)| !is_guarded || *reach != Reach::Hidden || path.is_dir());
    binds.extend(paths.map(|(path, reach)| (path.clone(), path.clone(), *reach)));
    binds.sort_by(|a, b| a.1.cmp(&b.1));
    let writable =
        binds.iter().filter(|bind| bind.2 == Reach::Write).map(|bind| bind.1.clone().into());
    let writable = writable.chain(["/dev/pts".into()]).collect();

    let mut steps = Vec::new();
    // The binds that hold the one in hand, each with whether it is the host's own folder.
    let mut above = Vec::<(&Path, bool)>::new();
    let mut scaffolds = Vec::new();
    for (source, target, reach) in &binds {
        above.retain(|(folder, _)| within(folder, target));
        let around = above.last().map(|(folder, _)| *folder);
        if *reach == Reach::Hidden && around.is_none_or(|folder| folder == "/tmp") {
            continue;
        }
        let make = *reach != Reach::Hidden && above.last().is_none_or(|(_, real)| !real);
        // The folders that lead to a workspace in `/tmp` must not pass for writable ones.
        let top: PathBuf = target.components().take(3).collect();
        if make && around == Some("/tmp".as_ref()) && top != *target && !scaffolds.contains(&top) {
            steps.push(Step::Scaffold { path: top.clone().into() });
            scaffolds.push(top);
        }
        above.push((target, source == target));
        steps.push(Step::Bind {
            source: source.into(),
            target: target.into(),
            reach: *reach,
            make,
        });
    }

    // The caller's `/tmp` is shared, so nothing is put there but in a scaffold.
    let is_free = |path: &Path| {
        let is_scaffolded = scaffolds.iter().any(|folder| path.starts_with(folder));
        !binds.iter().any(|(_, target, _)| {
            (within(target, path) && !(is_scaffolded && target == "/tmp"))
                || target.starts_with(path)
        })
    };
    let merged = MERGED.into_iter().filter_map(|path| Some((path, std::fs::read_link(path).ok()?)));
    let own = merged.chain(LINKS.map(|(path, target)| (path, target.into())));
    let mut links = confinement.links.0.clone();
    links.retain(|path, _| !path.starts_with("/proc") && !path.starts_with("/var/tmp"));
    links.extend(own.map(|(path, target)| (path.into(), target)));
    links.retain(|path, _| is_free(path));
    steps.extend(
        links.into_iter().map(|(path, to)| Step::Link { path: path.into(), target: to.into() }),
    );
    if is_free(CONNECT.as_ref()) {
        steps.push(Step::File { path: CONNECT.into(), content: CONNECT_SCRIPT.into() });
    }
    if !is_guarded {
        let excludes = confinement.git_excludes.clone().filter(|_| is_free(EXCLUDES.as_ref()));
        steps.extend(excludes.map(|content| Step::File { path: EXCLUDES.into(), content }));
        steps.extend(confinement.pinned.iter().map(|path| Step::Pin { path: path.into() }));
    }
    let readable = vec!["/".into()];
    let obeys_modes = confinement.hides_folders && !is_guarded;
    (
        steps,
        AccessRules {
            readable,
            writable,
            sockets: Sockets::Contained,
            obeys_modes,
            landlock_version: landlock_version(),
        },
    )
}

/// What the guard goes by, beside mounts that come to `paths`.
pub(super) fn mounted_places(paths: impl Iterator<Item = (PathBuf, Reach)>) -> Places {
    let own = DEVICES.into_iter().chain(["/tmp", "/dev/shm", "/dev/pts"]);
    let own = own.map(|path| (path, Place::Private));
    let own = own.chain([("/proc", Place::Processes), (CONNECT, Place::Granted(Reach::Read))]);
    let own = own.map(|(path, place)| (path.into(), place));
    Places::new(own.chain(paths.map(|(path, reach)| (path, Place::Granted(reach)))))
}

/// The same with no mounts. `private` are the caller's own folders.
pub(super) fn bare_places(paths: &[(PathBuf, Reach)], private: &[PathBuf]) -> Places {
    let devices = DEVICES.into_iter().chain(["/dev/ptmx"]).map(|path| (path, Place::Device));
    let shared = SHARED_FOLDERS.into_iter().chain(["/dev/pts"]).map(|path| (path, Place::Shared));
    let own = devices.chain(shared).chain([("/proc", Place::Processes)]);
    let own = own.map(|(path, place)| (real(path.as_ref()), place));
    let granted = paths.iter().map(|(path, reach)| (path.clone(), Place::Granted(*reach)));
    Places::new(own.chain(granted).chain(private.iter().map(|it| (it.clone(), Place::Private))))
}

/// Landlock with no mounts. It can grant folders, but take nothing back within one.
pub(super) fn fenced(
    paths: &[(PathBuf, Reach)],
    private: &[PathBuf],
    sockets: Sockets,
) -> AccessRules {
    let with = |wanted| {
        paths.iter().filter(move |(_, reach)| *reach == wanted).map(|(path, _)| path.into())
    };
    // In these, only the guard can tell the caller's files from those of other programs.
    let shared =
        SHARED_FOLDERS.into_iter().chain(["/dev/pts"]).filter(|_| sockets == Sockets::Guarded);
    let shared = DEVICES.into_iter().chain(shared).map(OsString::from);
    AccessRules {
        readable: with(Reach::Read).chain(["/proc".into()]).collect(),
        writable: with(Reach::Write)
            .chain(shared)
            .chain(private.iter().map(OsString::from))
            .collect(),
        obeys_modes: false,
        landlock_version: landlock_version(),
        sockets,
    }
}
