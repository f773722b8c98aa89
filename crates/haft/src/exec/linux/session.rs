//! Our side of one helper.

use std::{
    ffi::OsString,
    fs, io,
    net::{Ipv4Addr, TcpListener},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::{fs::PermissionsExt, net::UnixStream},
    },
    path::{Path, PathBuf},
    process::Child,
    sync::Arc,
    thread,
};

use parking_lot::Mutex;

use super::{
    belongings::Belongings,
    caches::Caches,
    control::{Control, Waiting},
    family::Family,
    guard::{self, Orders},
    helper, mounts,
    network::{CONNECT_SCRIPT, Forwards, Network},
    spare::Spare,
    stopper::Stopper,
    supervised::Supervised,
    supervisor::TIME_TO_REPLY,
    usage::{Allowance, Temporary, Usage},
    wire::{self, AccessRules, Enclosure, Guarding, Program, Request, STAGE, Sockets, Step},
};
use crate::{
    Error, Result,
    call::path::real,
    exec::{Confinement, Gate, Launch, Process, Reach, local::pipes},
};

/// With no mounts, these variables lead programs to caches that they can write.
const CACHE_VARIABLES: [&str; 2] = ["XDG_CACHE_HOME", "npm_config_cache"];

/// What the kernel lets us use.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Means {
    pub(super) namespaces: bool,
    pub(super) guard: bool,
}

pub(super) struct Session {
    means: Means,
    helper: Mutex<Child>,
    control: Arc<Control>,
    forwards: Arc<Forwards>,
    /// Each is made when it is first needed, and the last two only where there are no namespaces.
    caches: Mutex<Option<Caches>>,
    belongings: Mutex<Option<(Arc<Belongings>, PathBuf)>>,
    spare: Mutex<Option<Spare>>,
    /// How many commands have the caches. It is locked before them.
    running: Mutex<usize>,
}

/// All that is set up for one confined command.
#[derive(Default)]
struct Setting {
    steps: Vec<Step>,
    access: Option<AccessRules>,
    network: Network,
    temporary: Option<Temporary>,
    orders: Option<Orders>,
}

/// Counts a command among those that are running, until it is dropped.
struct Presence {
    session: Arc<Session>,
    /// How many bytes all package caches may hold.
    quota: u64,
    /// The command's, if it is guarded.
    gate: Option<Arc<Gate>>,
    /// What the next command is likely to share with this one.
    enclosure: Option<Enclosure>,
}

impl Session {
    /// Its `/tmp` is sized by the first `allowance`.
    pub(super) fn start(means: Means, allowance: Allowance) -> io::Result<Arc<Session>> {
        let (ours, theirs) = UnixStream::pair()?;
        let role = if means.namespaces { "isolated" } else { "plain" };
        let mut helper = helper::HELPER.start(role, theirs.into())?;
        let control = Control::greet(ours).inspect_err(|_| _ = helper.kill().and(helper.wait()))?;

        let process = PathBuf::from(format!("/proc/{}", helper.id()));
        // If memory runs out after all, the kernel is to take a command first. They inherit this.
        _ = fs::write(process.join("oom_score_adj"), "500");
        let session = Session {
            means,
            helper: Mutex::new(helper),
            control: Arc::new(control),
            forwards: Arc::default(),
            caches: Mutex::default(),
            belongings: Mutex::default(),
            spare: Mutex::default(),
            running: Mutex::default(),
        };
        if means.namespaces {
            map_ids(&process)?;
            session.control.ask(&Request::Prepare { bytes: allowance.temporary() }, &[])?;
        }
        Ok(Arc::new(session))
    }

    pub(super) fn is_alive(&self) -> bool {
        matches!(self.helper.lock().try_wait(), Ok(None))
    }

    pub(super) fn spawn(self: &Arc<Session>, mut launch: Launch) -> Result<Process> {
        *self.running.lock() += 1;
        let mut presence = Presence {
            session: self.clone(),
            quota: launch.limits.journal_bytes as u64,
            enclosure: None,
            gate: None,
        };
        let (streams, ends) = pipes(&launch)?;
        let allowance = Allowance::of(&launch.limits);
        let Setting { steps, access, network, temporary, orders } = match &launch.confinement {
            Some(it) if self.means.namespaces => self.set_up_mounted(it, &mut launch.env)?,
            Some(it) => self.set_up_bare(it, &mut launch.env)?,
            None => Setting::default(),
        };
        let orders = orders.map(|it| Orders { recording: launch.recording.clone(), ..it });
        let gate = orders.as_ref().and_then(|orders| orders.gate.clone());
        presence.gate = gate.clone();
        let is_alone = !self.means.namespaces;
        let filters_listings = is_alone || gate.as_ref().is_some_and(|gate| gate.hides_anything());

        let guarding = orders.as_ref().map(|_| Guarding { is_alone, filters_listings });
        let enclosure = Enclosure { steps, access, guarding };
        let program = Program {
            arguments: launch.arguments,
            cwd: launch.cwd.clone().into(),
            env: launch.env,
        };
        let mut folders = vec![launch.cwd, "/tmp".into()];
        if let Some(confinement) = launch.confinement {
            let writable = confinement.grants.into_iter().filter(|(_, it)| *it == Reach::Write);
            folders.extend(writable.map(|(path, _)| path).chain([confinement.cache_dir]));
        }
        let mut usage = Usage::new(allowance, folders, temporary);
        // Its supervisor holds this until every process has gone.
        let keep_open = orders.as_ref().and_then(|orders| orders.recording.as_ref()?.attach());
        let fds: Vec<BorrowedFd<'_>> = streams.iter().chain(&keep_open).map(AsFd::as_fd).collect();
        let send = |it: Waiting| wire::send(&it.socket, &program, &fds).map(|()| it);
        let spare = self.spare.lock().take();
        let Waiting { socket, pid } = match spare.and_then(|it| send(it.take_for(&enclosure)?).ok())
        {
            Some(waiting) => waiting,
            None => send(self.control.supervisor(&enclosure)?)?,
        };
        drop(streams);
        _ = network.ports.clients.supervisor.set(pid);

        let stopper = Arc::new(Stopper::new(socket.try_clone()?));
        let reply = || wire::reply(&socket).map_err(|error| Error::failed(format!("{error}.")));
        let mut guard = None;
        if let Some(orders) = orders {
            let listener = reply()?.1.pop().ok_or_else(|| Error::failed("too many open files."))?;
            guard = Some(guard::start(listener, orders, pid, stopper.clone())?);
        }
        reply().map_err(|error| stopper.reason().unwrap_or(error))?;
        // With no guard, mounts hide files, and have to be made at the last moment.
        let can_be_early = self.means.namespaces && guarding.is_some();
        presence.enclosure = (can_be_early && !launch.caller.is_empty()).then_some(enclosure);
        usage.family = Family::of(pid);
        Ok(ends.into_process(Supervised::new(
            socket,
            stopper,
            usage,
            gate,
            guard,
            Box::new((network, presence)),
        )))
    }

    fn set_up_mounted(
        &self,
        confinement: &Confinement,
        env: &mut Vec<(OsString, OsString)>,
    ) -> Result<Setting> {
        let mut network = Network::with_proxy(
            self.control.listen(0)?,
            confinement,
            mounts::CONNECT.as_ref(),
            env,
        )?;
        network.bridge(confinement, &self.control, &self.forwards)?;
        env.push(("TMPDIR".into(), "/tmp".into()));
        let caches = Vec::from_iter(confinement.caches.iter().filter_map(|cache| {
            let layered = self.with_caches(confinement, |it| it.mount(cache, &self.control));
            layered.or_else(|| cache.users_own().map(|own| (own.into(), own.into(), Reach::Read)))
        }));

        let mut orders = None;
        if self.means.guard {
            let cached = caches.iter().map(|(_, path, reach)| (path.clone(), *reach));
            let places = mounts::mounted_places(cached.chain(confinement.grants.clone()));
            let gate = confinement.gate.clone();
            orders = Some(Orders {
                places,
                gate,
                recording: None,
                belongings: None,
                ports: network.ports.clone(),
            });
        } else if confinement.git_excludes.is_some() {
            let git =
                [("COUNT", "1"), ("KEY_0", "core.excludesFile"), ("VALUE_0", mounts::EXCLUDES)];
            env.extend(
                git.map(|(name, value)| (format!("GIT_CONFIG_{name}").into(), value.into())),
            );
        }
        let (steps, access) = mounts::isolated(confinement, caches, self.means.guard);
        let stage = format!("/proc/{}/root{STAGE}", self.helper.lock().id());
        let temporary = Some(Temporary::Mounted(stage.into()));
        Ok(Setting { steps, access: Some(access), network, temporary, orders })
    }

    fn set_up_bare(
        &self,
        confinement: &Confinement,
        env: &mut Vec<(OsString, OsString)>,
    ) -> Result<Setting> {
        let (belongings, own) = self.belongings()?;
        let mut private = vec![own.join("tmp")];
        env.push(("TMPDIR".into(), private[0].clone().into()));
        for name in CACHE_VARIABLES {
            let kept = (!confinement.caches.is_empty())
                .then(|| self.with_caches(confinement, |it| it.folder(name)));
            private.extend(kept.clone().flatten());
            env.push((name.into(), kept.flatten().unwrap_or_else(|| private[0].clone()).into()));
        }
        let script = own.join("connect");
        let readable = confinement.caches.iter().filter_map(|cache| cache.users_own());
        let mut paths =
            Vec::from_iter(readable.chain([&*script]).map(|it| (it.to_owned(), Reach::Read)));
        paths.extend(confinement.grants.clone());
        let temporary = Some(Temporary::Among(belongings.clone()));

        if !self.means.guard {
            let sockets = if confinement.needs_network { Sockets::Internet } else { Sockets::None };
            let access = Some(mounts::fenced(&paths, &private, sockets));
            return Ok(Setting { access, temporary, ..Setting::default() });
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let network = Network::with_proxy(listener, confinement, &script, env)?;
        let orders = Orders {
            places: mounts::bare_places(&paths, &private),
            gate: confinement.gate.clone(),
            recording: None,
            belongings: Some(belongings),
            ports: network.ports.clone(),
        };
        let access = Some(mounts::fenced(&paths, &private, Sockets::Guarded));
        Ok(Setting { access, network, temporary, orders: Some(orders), ..Setting::default() })
    }

    fn with_caches<T>(
        &self,
        confinement: &Confinement,
        work: impl FnOnce(&mut Caches) -> Option<T>,
    ) -> Option<T> {
        let mut caches = self.caches.lock();
        if caches.is_none() {
            *caches = Caches::take(&confinement.cache_dir);
        }
        work(caches.as_mut()?)
    }

    /// With them comes a folder that has the caller's `TMPDIR`, and the script for ssh.
    fn belongings(&self) -> io::Result<(Arc<Belongings>, PathBuf)> {
        let mut kept = self.belongings.lock();
        if let Some(made) = kept.clone().filter(|(_, own)| own.join("tmp").is_dir()) {
            return Ok(made);
        }
        let belongings = Arc::new(Belongings::new(self.control.clone())?);
        let own = real(
            &tempfile::Builder::new()
                .prefix("haft-")
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir()?
                .keep(),
        );
        belongings.add_file(&own);
        fs::create_dir(own.join("tmp"))?;
        fs::write(own.join("connect"), CONNECT_SCRIPT)?;
        fs::set_permissions(own.join("connect"), PermissionsExt::from_mode(0o700))?;
        Ok(kept.insert((belongings, own)).clone())
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let session = &self.session;
        let mut running = session.running.lock();
        *running -= 1;
        if let Some(caches) = &mut *session.caches.lock()
            && self.gate.as_ref().is_none_or(|gate| gate.has_written())
            && caches.trim(self.quota)
            && *running == 0
        {
            *session.spare.lock() = None;
            caches.clear(&session.control);
        }
        if let Some(enclosure) = self.enclosure.take() {
            let session = Arc::downgrade(session);
            _ = thread::Builder::new().spawn(move || {
                thread::sleep(TIME_TO_REPLY);
                let Some(session) = session.upgrade() else { return };
                let _none_starts = session.running.lock();
                // A supervisor does not see what is mounted after it has started.
                if session.caches.lock().as_ref().is_some_and(Caches::have_been_mounted) {
                    *session.spare.lock() = Spare::start(&session.control, enclosure).ok();
                }
            });
        }
    }
}

impl Drop for Session {
    /// No command is left by now. With namespaces, all that the caller had goes with the helper.
    fn drop(&mut self) {
        self.control.close();
        if self.means.namespaces {
            _ = self.helper.get_mut().kill();
        }
        _ = self.helper.get_mut().wait();
    }
}

/// Everyone is themselves in the sandbox. Root can map all users, and others only their own id.
fn map_ids(process: &Path) -> io::Result<()> {
    fs::write(process.join("setgroups"), "deny")?;
    for (file, own) in [
        ("uid_map", rustix::process::geteuid().as_raw()),
        ("gid_map", rustix::process::getegid().as_raw()),
    ] {
        let ranges = fs::read_to_string(Path::new("/proc/self").join(file))?;
        let all =
            ranges.lines().filter_map(
                |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                    [first, _, count] => Some(format!("{first} {first} {count}\n")),
                    _ => None,
                },
            );
        fs::write(process.join(file), all.collect::<String>())
            .or_else(|_| fs::write(process.join(file), format!("{own} {own} 1")))?;
    }
    Ok(())
}
