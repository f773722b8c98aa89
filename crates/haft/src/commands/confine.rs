//! Turning the rules, and what one call was granted, into all that its command may reach.

use std::{
    ffi::OsString,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Command,
    environment::value,
    launch::View,
    path_scan::PathScan,
    toolchains::{
        Toolchains, {self},
    },
};
use crate::{
    Effect, Files, Result,
    call::path::{
        below, within, {self},
    },
    exec::{Cache, Confinement, Reach},
    net::{Endpoint, HostFilter},
    policy::{
        Access, Cause, Mode, Subject, Verdict,
        rules::{self},
    },
    store::Zone,
};

pub(super) fn confine(
    files: &Files,
    command: &Command,
    cwd: &Path,
    env: &mut Vec<(OsString, OsString)>,
) -> Result<(Confinement, View)> {
    let granted = || files.grant.claims.iter().map(|claim| &claim.effect);
    let roots = roots(files)?;
    let credentials = Vec::from_iter(granted().filter_map(|effect| match effect {
        Effect::Credentials { path } => Some(path),
        _ => None,
    }));
    if !credentials.is_empty() {
        prepare_for_credentials(env, &roots);
    }
    let Toolchains { readable, mut caches, secrets } = toolchains::find(env, files.mounts());
    let home = value(env, "HOME").map(|home| path::real(home.as_ref()));

    let mut scan = beyond_roots(files, command, cwd, readable, &roots);
    roots.iter().try_for_each(|root| scan.add_root(files, root))?;
    restrict_named(files, &mut scan, home.as_deref());
    files.evaluator.hold_secrets(scan.secrets());

    caches.retain(|cache| {
        credentials.is_empty() && !is_in(&roots, &cache.path) && !is_closed(files, &cache.path)
    });
    let secrets = secrets.into_iter().filter(|secret| !is_in(&roots, secret));
    let hidden = secrets.chain(closed_within(files, &caches)).filter(|path| path.exists());
    let mut paths = Vec::from_iter(scan.paths.iter().map(|(path, reach)| (path.clone(), *reach)));
    paths.extend(hidden.map(|path| (path, Reach::Hidden)));
    paths.retain(|(path, _)| !credentials.contains(&path));
    paths.extend(credentials.into_iter().map(|path| (path.clone(), Reach::Read)));
    paths.sort();

    let evaluator = files.evaluator.clone();
    let settled = files.grant.settled.clone();
    let host_filter = Arc::new(HostFilter::new(move |endpoint, method, address| {
        evaluator.connection(endpoint, method, address, &settled)
    }));
    let confinement = Confinement {
        paths,
        pinned: scan.pinned(),
        caches,
        cache_dir: files.evaluator.paths.cache_dir(&files.caller.saved),
        git_excludes: git_excludes(files, &scan, home.as_deref()),
        host_filter: host_filter.clone(),
        forward: forwarded_ports(files),
        expose: granted()
            .filter_map(|effect| match effect {
                Effect::Expose { port } => Some(*port),
                _ => None,
            })
            .collect(),
        hides_folders: scan.hidden().any(|(path, cause)| {
            matches!(cause, Cause::Rule(..) | Cause::Default(..)) && path.is_dir()
        }),
        needs_network: granted().any(|effect| matches!(effect, Effect::Net { .. })),
    };
    Ok((confinement, View { files: files.clone(), cwd: cwd.to_owned(), roots, scan, host_filter }))
}

fn is_in(roots: &[PathBuf], path: &Path) -> bool {
    roots.iter().any(|root| within(root, path))
}

/// Credentials are for git, and not for a program of that name that an earlier command made.
fn prepare_for_credentials(env: &mut Vec<(OsString, OsString)>, roots: &[PathBuf]) {
    let folders = value(env, "PATH").into_iter().flat_map(std::env::split_paths);
    let trusted = folders.filter(|it| it.is_absolute() && !is_in(roots, &path::real(it)));
    let path = std::env::join_paths(trusted).unwrap_or_default();
    env.push(("PATH".into(), path));
    let agent = std::env::var_os("SSH_AUTH_SOCK").map(|agent| path::real(agent.as_ref()));
    env.extend(agent.map(|agent| ("SSH_AUTH_SOCK".into(), agent.into())));
}

/// Begins a survey with what lies outside `roots`: toolchains, and what the host has configured.
fn beyond_roots(
    files: &Files,
    command: &Command,
    cwd: &Path,
    toolchains: Vec<PathBuf>,
    roots: &[PathBuf],
) -> PathScan {
    let evaluator = &files.evaluator;
    let workspace = &files.evaluator.paths;
    let trusted = |path: PathBuf| toolchains::trusted(files.mounts(), &path);
    let configured = |paths: &[PathBuf]| {
        Vec::from_iter(paths.iter().filter_map(|own| path::absolute(&workspace.cwd, own).ok()))
    };
    let words = command.words.iter().flatten().take(command.configured);
    let own_files = words.map(PathBuf::from).filter(|file| file.is_absolute() && file.is_file());
    let extra = own_files
        .chain(configured(&workspace.sandbox.read))
        .chain(evaluator.git_files(cwd))
        .chain([files.caller.saved.to_path_buf()]);
    let readable = toolchains.into_iter().chain(extra.filter_map(trusted));
    let writes = if evaluator.rules.mode() == Mode::ReadOnly { Reach::Read } else { Reach::Write };
    let writable = configured(&workspace.sandbox.write).into_iter().filter_map(trusted);

    let mut scan = PathScan::default();
    let all = readable.map(|path| (path, Reach::Read)).chain(writable.map(|path| (path, writes)));
    for (path, reach) in all {
        if !is_in(roots, &path) && path.parent().is_some() && scan.reach(&path) < Some(reach) {
            scan.paths.insert(path, reach);
        }
    }
    scan
}

/// Outside the roots nothing is walked, so only paths that are known by name can be closed.
fn restrict_named(files: &Files, scan: &mut PathScan, home: Option<&Path>) {
    let rules = &files.evaluator.rules;
    let workspace = &files.evaluator.paths;
    let usual = |home: &Path| [".ssh", ".aws", ".netrc", ".gitconfig"].map(|name| home.join(name));
    let named = rules.read.closings().chain(rules.write.closings()).chain(workspace.own_paths());
    for path in home.into_iter().flat_map(usual).chain(named.map(Path::to_owned)) {
        scan.restrict(files, &path);
    }
}

/// Whether an ask or a deny rule covers reading `path`.
fn is_closed(files: &Files, path: &Path) -> bool {
    matches!(
        files.evaluator.real_path(path, path.is_dir(), false, Access::Read),
        (Verdict::Ask | Verdict::Deny, Cause::Rule(..))
    )
}

fn closed_within(files: &Files, caches: &[Cache]) -> Vec<PathBuf> {
    let is_cached = |path: &&Path| caches.iter().any(|cache| within(&cache.path, path));
    let named = files.evaluator.rules.read.closings().filter(is_cached);
    named.filter(|path| is_closed(files, path)).map(Path::to_owned).collect()
}

/// The ports of the host's loopback that a rule or a reviewer has opened.
fn forwarded_ports(files: &Files) -> Vec<u16> {
    let evaluator = &files.evaluator;
    let settled = &files.grant.settled;
    let approved = settled.iter().filter_map(|question| match &question.subject {
        Subject::Host(endpoint) => Some(endpoint),
        _ => None,
    });
    let is_open = |endpoint: &&Endpoint| {
        endpoint.host == Endpoint::LOCALHOST
            && evaluator.connection(endpoint, None, None, settled).is_ok()
    };
    evaluator.rules.named_hosts().chain(approved).filter(is_open).filter_map(|it| it.port).collect()
}

/// The workspace, what rules open outside it, and what the call was granted.
fn roots(files: &Files) -> Result<Vec<PathBuf>> {
    let evaluator = &files.evaluator;
    let mounts = files.mounts();
    let mut roots: Vec<PathBuf> = match evaluator.confinement() {
        Some(folder) => vec![folder.to_owned()],
        None => mounts
            .workspace()
            .filter(|mount| mount.on_disk)
            .map(|mount| mount.path.clone())
            .collect(),
    };
    let is_outside =
        |path: &Path| mounts.find(path).is_some_and(|mount| mount.zone == Zone::Outside);
    for (rules, access) in
        [(&evaluator.rules.read, Access::Read), (&evaluator.rules.write, Access::Command)]
    {
        let opened = |base: &&Path| {
            is_outside(base)
                && evaluator.real_path(base, base.is_dir(), false, access).0 == Verdict::Allow
        };
        roots.extend(rules.openings().filter(opened).map(Path::to_owned));
    }
    // A rule for all that is in a folder is of no use to a command until the folder exists.
    for base in evaluator.rules.write.openings().filter(|base| is_outside(base) && !base.exists()) {
        let allows = |is_folder| {
            evaluator.real_path(base, is_folder, false, Access::Command).0 == Verdict::Allow
        };
        if allows(true) && !allows(false) && std::fs::create_dir(base).is_ok() {
            roots.push(base.to_owned());
        }
    }
    let approved = files.grant.settled.iter().filter_map(|question| match &question.subject {
        Subject::Path(Access::Command, path) => Some(path.as_path()),
        _ => None,
    });
    roots.extend(approved.filter(|path| is_outside(path)).map(Path::to_owned));
    for claim in &files.grant.claims {
        match &claim.effect {
            Effect::SandboxWrite { path } if is_outside(path) => {
                create(path).map_err(|error| files.with_path(path, error.into()))?;
                roots.push(path.clone());
            }
            Effect::Read { path, .. } if is_outside(path) => roots.push(path.clone()),
            _ => {}
        }
    }
    roots.sort_by_cached_key(|root| (is_outside(root), root.clone()));
    roots.dedup();
    Ok(roots)
}

/// Only what exists can be granted. A name such as `out.txt` or `.foorc` is taken for a file.
fn create(path: &Path) -> std::io::Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_file = path.extension().is_some_and(|end| {
        end.as_bytes().iter().any(u8::is_ascii_alphabetic) && end != "d" && end != "git"
    }) || (name.starts_with('.') && name.ends_with("rc"));
    match path.parent().filter(|_| is_file) {
        _ if path.symlink_metadata().is_ok() => Ok(()),
        Some(folder) => {
            std::fs::create_dir_all(folder).and_then(|()| std::fs::File::create_new(path)).map(drop)
        }
        None => std::fs::create_dir_all(path),
    }
}

/// The user's own global excludes, and then each hidden path, so that `git add -A` still works.
fn git_excludes(files: &Files, scan: &PathScan, home: Option<&Path>) -> Option<Vec<u8>> {
    let hidden =
        scan.exceptions.keys().filter(|path| scan.paths.get(*path) == Some(&Reach::Hidden));
    let mut lines = Vec::new();
    for path in hidden {
        let checkout = path.parent().and_then(|folder| files.evaluator.checkout_at(folder));
        let roots =
            checkout.iter().map(|checkout| checkout.root.as_path()).chain([files.evaluator.cwd()]);
        for relative in roots.filter_map(|root| below(root, path)) {
            let name = relative
                .to_str()
                .map(|name| rules::escape(name).replace(' ', "\\ ").replace('\n', "?"));
            lines.extend(
                [
                    &b"\n/"[..],
                    name.as_ref().map_or(relative.as_os_str().as_bytes(), String::as_bytes),
                ]
                .concat(),
            );
        }
    }
    let own = || {
        let configured = files
            .evaluator
            .checkout_at(files.evaluator.cwd())
            .and_then(|checkout| checkout.excludes(&files.evaluator.paths));
        let file =
            configured.or(home.map(|home| home.join(".config/git/ignore")))?.canonicalize().ok()?;
        scan.reach(&file)
            .filter(|&reach| reach != Reach::Hidden)
            .and_then(|_| files.mounts().open(&file).ok()?.read_all(1 << 20).ok())
    };
    (!lines.is_empty()).then(|| [own().unwrap_or_default(), lines].concat())
}
