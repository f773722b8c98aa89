//! Finding out what this kernel lets the sandbox do, and what would let it do the rest.
//!
//! It is found by trying: a kernel can grant a namespace, and then refuse to mount in it.

use std::{
    ffi::OsString,
    fs, io,
    path::Path,
    sync::{Arc, LazyLock},
};

use super::{
    restrict::landlock_version,
    session::{Means, Session},
    usage::Allowance,
};
use crate::{
    Limits,
    call::path::real,
    exec::{Confinement, Guarantees, HostFilter, Launch, Reach},
    policy::{Rules, rules::CompiledRules},
};

pub(super) static FOUND: LazyLock<Found> = LazyLock::new(Found::by_trying);

/// Before this version, Landlock lets any file be emptied.
const LANDLOCK_WITH_TRUNCATE: i64 = 3;

const APPARMOR_SWITCH: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

pub(super) struct Found {
    /// `None` if commands cannot be confined at all.
    pub(super) means: Option<Means>,
    pub(super) guarantees: Guarantees,
}

impl Found {
    fn by_trying() -> Found {
        let means = |namespaces, guard| Means { namespaces, guard };
        let mut lacks = Vec::new();
        let mut gaps = Vec::new();
        let found = 'found: {
            let Err(unguarded) = try_out(means(true, true)) else {
                break 'found Some(means(true, true));
            };
            let Err(error) = try_out(means(true, false)) else {
                gaps.push(no_guard(&unguarded));
                break 'found Some(means(true, false));
            };
            lacks.push(format!("namespaces cannot be used ({error})"));
            gaps.push(no_namespaces(&error));
            if landlock_version() == 0 {
                lacks.push("Landlock is off".to_owned());
                gaps.push(NO_LANDLOCK.to_owned());
                break 'found None;
            }
            let Err(error) = try_out(means(false, true)) else {
                break 'found Some(means(false, true));
            };
            lacks.push(format!("system calls cannot be guarded ({error})"));
            gaps.push(no_guard(&error));
            Some(means(false, false))
                .filter(|it| landlock_version() >= LANDLOCK_WITH_TRUNCATE && try_out(*it).is_ok())
        };
        let is_whole = found.is_some_and(|it| it.namespaces || it.guard);
        let guarantees = Guarantees {
            confines: found.is_some(),
            hides: is_whole,
            routes: is_whole,
            reaps: is_whole,
            listens: found.is_some_and(|it| it.guard),
            shares_loopback: found.is_some_and(|it| !it.namespaces && it.guard),
            has_private_folders: is_whole,
            reason: (!is_whole).then(|| lacks.join(", and ")),
            gaps,
        };
        Found { means: found, guarantees }
    }
}

const NO_LANDLOCK: &str = "Landlock is off, so no command can be confined. It needs Linux 5.13 or \
    later, with `landlock` in the kernel's `lsm=` list. A container's seccomp profile has to allow \
    it, as Docker's does from version 23.";

fn no_guard(error: &io::Error) -> String {
    format!(
        "haft cannot hear a command's system calls ({error}). So it protects only the files that \
         exist when a command starts, and cannot ask for a secret file while the command waits. \
         That needs Linux 5.14 or later, `kernel.yama.ptrace_scope` at 0 or 1, and no other seccomp \
         listener above haft, such as another sandbox."
    )
}

fn no_namespaces(error: &io::Error) -> String {
    let says = |file, value| fs::read_to_string(file).is_ok_and(|text| text.trim() == value);
    let is_filtered =
        || fs::read_to_string("/proc/self/status").is_ok_and(|it| it.contains("Seccomp:\t2"));
    let remedy = if says(APPARMOR_SWITCH, "1") {
        let program = std::env::current_exe().unwrap_or_else(|_| "/path/to/haft".into());
        format!(
            "AppArmor restricts them. As root, put `abi <abi/4.0>, profile haft \"{}\" flags=(unconfined) \
             {{ userns, }}` in /etc/apparmor.d/haft, and run `apparmor_parser -r /etc/apparmor.d/haft`.",
            program.display()
        )
    } else if says("/proc/sys/user/max_user_namespaces", "0") {
        "They are switched off. As root, run `sysctl user.max_user_namespaces=15000`.".to_owned()
    } else if says("/proc/sys/kernel/unprivileged_userns_clone", "0") {
        "They are switched off. As root, run `sysctl kernel.unprivileged_userns_clone=1`."
            .to_owned()
    } else if is_filtered() {
        "A seccomp profile refuses them, as a container's does. With Docker, pass `--security-opt` for \
         each of `seccomp=unconfined`, `apparmor=unconfined` and `systempaths=unconfined`, which \
         weakens the container itself."
            .to_owned()
    } else {
        "They need Linux 5.12 or later, built with `CONFIG_USER_NS`, and the right to mount in them.".to_owned()
    };
    format!(
        "There are no user namespaces ({error}). So other programs on this machine can connect to a \
         command's servers, a command has no UDP, and it is slower to look through many files. {remedy}"
    )
}

/// Runs the least of commands.
fn try_out(means: Means) -> io::Result<()> {
    let system = ["/usr", "/bin", "/lib", "/lib64", "/etc", "/nix"];
    let paths: Vec<_> = system.map(|path| (real(Path::new(path)), Reach::Read)).into();
    let rules = CompiledRules::new(Rules::default(), "/".as_ref()).map_err(io::Error::other)?;
    let confinement = Confinement {
        grants: paths.clone(),
        paths,
        links: Default::default(),
        gate: None,
        pinned: Vec::new(),
        private: None,
        stores: None,
        git_excludes: None,
        host_filter: Arc::new(HostFilter::new(Arc::new(rules), Vec::new(), None, Arc::default())),
        forward: Vec::new(),
        expose: Vec::new(),
        needs_network: false,
        hides_folders: false,
    };
    let limits = Arc::new(Limits::default());
    let session = Session::start(means, Allowance::of(&limits))?;
    let launch = Launch {
        caller: "".into(),
        arguments: ["/bin/sh", "-c", ": > /dev/zero"].map(OsString::from).into(),
        cwd: "/".into(),
        env: Vec::new(),
        has_input: false,
        has_terminal: false,
        merges_output: true,
        confinement: Some(confinement),
        recording: None,
        limits,
    };
    let process = session.spawn(launch);
    let process =
        process.map_err(|error| io::Error::other(error.message().trim_end_matches('.')))?;
    match process.handle.wait().code {
        0 => Ok(()),
        code => Err(io::Error::other(format!("a trial command ended with {code}"))),
    }
}
