//! Our side of one helper.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs::{self, File},
    io, iter,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::{fs::DirBuilderExt, net::UnixStream},
    },
    path::{Path, PathBuf},
    process::Child,
    sync::{Arc, OnceLock, Weak, mpsc},
    time::Duration,
};

use parking_lot::Mutex;

use super::{
    helper,
    listener::Audience,
    mounts,
    proxy::proxy,
    service::{Service, connect_to_loopback, forward},
    supervised::{Hearing, Supervised},
    wire::{self, Request, STAGE, SpawnSpec, Step},
};
use crate::{
    Error, Result,
    exec::{Cache, Confinement, HostFilter, Launch, Process, Reach, local::pipes},
    journal::Operation,
};

/// How long the least of commands may take, on a busy machine.
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Session {
    isolated: bool,
    helper: Mutex<Child>,
    control: Arc<Control>,
    /// The folder for our caches, and the lock that keeps other processes out of it.
    slot: OnceLock<Option<(PathBuf, File)>>,
    /// Whether each cache could be mounted.
    caches: Mutex<HashMap<&'static str, bool>>,
    /// Ports that are let in, for as long as any command that was granted them runs.
    forwards: Mutex<HashMap<u16, Weak<Service>>>,
    /// A supervisor that has taken these steps already, and waits for the next command.
    spare: Mutex<Option<(Vec<Step>, UnixStream)>>,
    /// Stands in for a private `/tmp` where there are no namespaces.
    scratch: OnceLock<Option<tempfile::TempDir>>,
}

struct Control(Mutex<UnixStream>);

impl Control {
    fn ask(&self, request: &Request, fds: &[BorrowedFd<'_>]) -> io::Result<Vec<OwnedFd>> {
        let socket = self.0.lock();
        wire::send(&socket, request, fds)?;
        wire::reply(&socket)
    }

    fn socket(&self, ipv6: bool) -> io::Result<OwnedFd> {
        self.ask(&Request::Socket { ipv6 }, &[])?
            .pop()
            .ok_or_else(|| io::Error::other("too many open files"))
    }

    /// Listens on the sandbox's loopback.
    fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let socket = self.socket(false)?;
        rustix::net::sockopt::set_socket_reuseaddr(&socket, true)?;
        rustix::net::bind(&socket, &SocketAddr::from((Ipv4Addr::LOCALHOST, port)))?;
        rustix::net::listen(&socket, 128)?;
        Ok(socket.into())
    }

    /// Connects to the sandbox's loopback.
    fn connect(&self, port: u16) -> io::Result<TcpStream> {
        let to = |address: SocketAddr| {
            let socket = self.socket(address.is_ipv6())?;
            rustix::net::connect(&socket, &address)?;
            io::Result::Ok(socket.into())
        };
        to((Ipv4Addr::LOCALHOST, port).into()).or_else(|_| to((Ipv6Addr::LOCALHOST, port).into()))
    }
}

impl Session {
    pub(super) fn start(isolated: bool) -> io::Result<Session> {
        let (ours, theirs) = UnixStream::pair()?;
        let helper =
            helper::HELPER.start(if isolated { "isolated" } else { "plain" }, theirs.into())?;

        let process = PathBuf::from(format!("/proc/{}", helper.id()));
        let session = Session {
            isolated,
            helper: Mutex::new(helper),
            control: Arc::new(Control(Mutex::new(ours))),
            slot: OnceLock::new(),
            caches: Mutex::default(),
            forwards: Mutex::default(),
            spare: Mutex::default(),
            scratch: OnceLock::new(),
        };
        wire::reply(&session.control.0.lock())?;
        if isolated {
            map_ids(&process)?;
            session.control.ask(&Request::Prepare, &[])?;
        }
        Ok(session)
    }

    pub(super) fn is_alive(&self) -> bool {
        matches!(self.helper.lock().try_wait(), Ok(None))
    }

    /// Runs the least of commands, and says whether the listener could tell what it does.
    pub(super) fn probe(&self) -> io::Result<bool> {
        let (heard, hearing) = mpsc::channel();
        let audience = move |_, operation| {
            _ = heard.send(matches!(operation, Some(Operation::Write { path, .. }) if path == Path::new("/dev/zero")));
            Ok(())
        };
        if let Ok(_running) = self.start_probe(Some(Box::new(audience))) {
            return Ok(
                iter::from_fn(|| hearing.recv_timeout(PROBE_TIMEOUT).ok()).any(|is_it| is_it)
            );
        }
        // It has been confined and has started, and dropping it ends it.
        self.start_probe(None).map(|_| false)
    }

    fn start_probe(&self, audience: Option<Audience>) -> io::Result<Process> {
        let system = ["/usr", "/bin", "/lib", "/lib64", "/etc", "/nix"]
            .map(|path| (crate::call::path::real(path.as_ref()), Reach::Read));
        let confinement = Confinement {
            paths: system.into(),
            pinned: Vec::new(),
            caches: Vec::new(),
            cache_dir: PathBuf::new(),
            git_excludes: None,
            host_filter: Arc::new(HostFilter::closed()),
            forward: Vec::new(),
            expose: Vec::new(),
            needs_network: false,
            hides_folders: false,
        };
        let launch = Launch {
            caller: "".into(),
            arguments: ["/bin/sh", "-c", ": > /dev/../dev/zero"].map(OsString::from).into(),
            cwd: "/".into(),
            env: Vec::new(),
            has_input: false,
            merges_output: true,
            confinement: Some(confinement),
            recording: None,
        };
        self.start_process(launch, audience.map(Hearing::new))
            .map_err(|error| io::Error::other(error.message().trim_end_matches('.')))
    }

    pub(super) fn spawn(&self, launch: Launch) -> Result<Process> {
        let heard = launch.recording.clone().zip(launch.confinement.as_ref());
        let hearing = heard.map(|(recording, confinement)| {
            Hearing::for_recording(recording, self.isolated.then_some(confinement))
        });
        self.start_process(launch, hearing)
    }

    fn start_process(&self, mut launch: Launch, hearing: Option<Hearing>) -> Result<Process> {
        let (streams, ends) = pipes(&launch)?;
        let mut early = Vec::new();
        let mut steps = Vec::new();
        let mut access = None;
        let mut services = Vec::new();
        match &launch.confinement {
            Some(confinement) if self.isolated => {
                services = self.connect(confinement, &mut launch.env)?;
                let caches = confinement
                    .caches
                    .iter()
                    .filter_map(|cache| self.cache(cache, &confinement.cache_dir));
                let own;
                (early, steps, own) = mounts::isolated(confinement, caches.collect());
                access = Some(own);
                launch.env.push(("TMPDIR".into(), "/tmp".into()));
                if confinement.git_excludes.is_some() {
                    let git = [
                        ("COUNT", "1"),
                        ("KEY_0", "core.excludesFile"),
                        ("VALUE_0", mounts::EXCLUDES),
                    ];
                    launch.env.extend(
                        git.map(|(name, value)| {
                            (format!("GIT_CONFIG_{name}").into(), value.into())
                        }),
                    );
                }
            }
            Some(confinement) => {
                let scratch = self
                    .scratch
                    .get_or_init(|| tempfile::Builder::new().prefix("haft-").tempdir().ok());
                let scratch: Vec<PathBuf> =
                    scratch.iter().map(|folder| folder.path().to_owned()).collect();
                for name in ["TMPDIR", "XDG_CACHE_HOME", "npm_config_cache"] {
                    launch.env.extend(scratch.iter().map(|folder| (name.into(), folder.into())));
                }
                access = Some(mounts::fenced(confinement, &scratch));
            }
            None => {}
        }

        let spec = SpawnSpec {
            arguments: launch.arguments,
            cwd: launch.cwd.into(),
            env: launch.env,
            steps,
            access,
            is_heard: hearing.is_some(),
        };
        let keep_open = hearing.iter().flat_map(|hearing| &hearing.keep_open);
        let fds: Vec<BorrowedFd<'_>> = streams.iter().chain(keep_open).map(AsFd::as_fd).collect();
        let send = |socket: UnixStream| wire::send(&socket, &spec, &fds).map(|()| socket);
        let spare = self.spare.lock().take().filter(|(taken, _)| *taken == early);
        let socket = match spare.and_then(|(_, socket)| send(socket).ok()) {
            Some(socket) => socket,
            None => send(self.supervisor(&early)?)?,
        };
        drop(streams);
        let reply = || wire::reply(&socket).map_err(|error| Error::failed(format!("{error}.")));
        if let Some(hearing) = hearing {
            let listener = reply()?.pop().ok_or_else(|| Error::failed("too many open files."))?;
            hearing.begin(listener, &socket)?;
        }
        reply()?;
        // Most of the mounts are the same each time, so the next command need not wait for them.
        if self.isolated && !launch.caller.is_empty() {
            *self.spare.lock() = self.supervisor(&early).ok().map(|socket| (early, socket));
        }
        Ok(ends.into_process(Supervised { socket, services: Mutex::new(services) }))
    }

    fn supervisor(&self, early: &[Step]) -> io::Result<UnixStream> {
        let (socket, theirs) = UnixStream::pair()?;
        self.control.ask(&Request::Spawn, &[theirs.as_fd()])?;
        drop(theirs);
        wire::send(&socket, &early, &[]).map(|()| socket)
    }

    /// Starts the proxy and the port forwarding for one command.
    fn connect(
        &self,
        confinement: &Confinement,
        env: &mut Vec<(OsString, OsString)>,
    ) -> Result<Vec<Arc<Service>>> {
        let listener = self.control.listen(0)?;
        let url = format!("http://{}", listener.local_addr()?);
        let mut services = vec![Arc::new(proxy(listener, confinement.host_filter.clone())?)];
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, url.as_str()));
        for (name, value) in
            proxies.into_iter().chain([("NO_PROXY", "localhost,127.0.0.1,::1,0.0.0.0")])
        {
            env.extend(
                [name.to_owned(), name.to_lowercase()].map(|name| (name.into(), value.into())),
            );
        }
        let ssh = format!("ssh -o BatchMode=yes -o 'ProxyCommand={} %h %p'", mounts::CONNECT);
        env.extend([
            ("GIT_SSH_COMMAND".into(), ssh.into()),
            ("NODE_USE_ENV_PROXY".into(), "1".into()),
        ]);

        let in_use = |port, place| {
            move |error| Error::conflict(format!("Port {port} of {place} cannot be used: {error}."))
        };
        let mut forwards = self.forwards.lock();
        for &port in &confinement.forward {
            let service = match forwards.get(&port).and_then(Weak::upgrade) {
                Some(shared) => shared,
                None => match self.control.listen(port) {
                    Ok(listener) => Arc::new(forward(listener, move || connect_to_loopback(port))?),
                    // One of the caller's own servers has it, and `localhost` is the sandbox's.
                    Err(_) => continue,
                },
            };
            forwards.insert(port, Arc::downgrade(&service));
            services.push(service);
        }
        for &port in &confinement.expose {
            if confinement.forward.contains(&port) {
                return Err(Error::conflict(format!(
                    "Port {port} is forwarded in, so it cannot be exposed too."
                )));
            }
            let listener =
                TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(in_use(port, "the host"))?;
            let control = self.control.clone();
            services.push(Arc::new(forward(listener, move || control.connect(port))?));
        }
        Ok(services)
    }

    /// Where the writable copy of a cache is and where it goes, or failing that, the cache itself.
    fn cache(&self, cache: &Cache, folder: &Path) -> Option<(PathBuf, PathBuf, Reach)> {
        let lower = (cache.layered && cache.path.is_dir()).then(|| cache.path.clone());
        let mounted = *self.caches.lock().entry(cache.name).or_insert_with(|| {
            let on_disk =
                self.slot.get_or_init(|| take_slot(folder)).as_ref().map(|(slot, _)| slot);
            on_disk.is_some_and(|slot| {
                let [upper, work] = ["files", "work"].map(|part| slot.join(cache.name).join(part));
                let made = fs::create_dir_all(&upper).and(fs::create_dir_all(&work));
                let name = cache.name.to_owned();
                let lower = lower.clone().map(OsString::from);
                let request =
                    Request::Cache { name, lower, upper: upper.into(), work: work.into() };
                made.is_ok() && self.control.ask(&request, &[]).is_ok()
            })
        });
        if mounted {
            Some((
                Path::new(STAGE).join("cache").join(cache.name),
                cache.path.clone(),
                Reach::Write,
            ))
        } else {
            lower.map(|own| (own.clone(), own, Reach::Read))
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Commands that are still running have supervisors of their own.
        _ = self.helper.get_mut().kill();
        _ = self.helper.get_mut().wait();
    }
}

/// An overlay's writable layer serves one mount at a time, so each process takes its own.
fn take_slot(folder: &Path) -> Option<(PathBuf, File)> {
    (0..64).find_map(|number| {
        let slot = folder.join(number.to_string());
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&slot).ok()?;
        let lock = File::open(&slot).ok()?;
        lock.try_lock().ok().map(|()| (slot, lock))
    })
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
