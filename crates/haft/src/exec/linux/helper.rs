//! The helper process, from the moment that it takes over from the host's executable.

use std::{
    ffi::{CString, OsStr},
    fs, io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::Path,
};

use rustix::{
    fs::Mode,
    mount::{MountFlags, MountPropagationFlags, mount, mount_change},
    net::{AddressFamily, SocketFlags, SocketType, socket_with},
    process::WaitOptions,
    thread::UnshareFlags,
};

use super::{
    leftovers::Leftovers,
    overlays::Overlays,
    supervisor,
    wire::{self, Reply, Request, STAGE},
};
use crate::child::role::{Role, role};

/// Each file in memory takes some of the kernel's too, so `/dev/shm` has one for every so many bytes.
const BYTES_PER_FILE: u64 = 4096;

// Its argument is `isolated` or `plain`.
role!(pub(super) static HELPER = ("haft-sandbox", "HAFT_SANDBOX_HELPER", serve));

/// Ends a helper or a supervisor, without running anything that the host has registered.
pub(super) fn exit() -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}

fn serve(argument: &OsStr) -> io::Result<()> {
    let isolated = argument == "isolated";
    // SAFETY: nothing in this process has opened a descriptor yet, so those above the standard
    // three are ones that the host leaked. Ignoring `SIGCHLD` has the kernel reap supervisors.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) != 0 {
            for fd in 3..4096 {
                _ = libc::close(fd);
            }
        }
        libc::signal(libc::SIGCHLD, libc::SIG_IGN);
    }
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Away from the host's terminal, so that neither Ctrl-C nor `/dev/tty` connects the two.
    rustix::process::setsid()?;
    let flags = UnshareFlags::NEWUSER | UnshareFlags::NEWNET | UnshareFlags::NEWNS;
    // SAFETY: there is one thread, and the descriptor table stays shared.
    let entered = if isolated { unsafe { rustix::thread::unshare_unsafe(flags) } } else { Ok(()) };
    wire::send(&control, &entered.map(|()| 0).map_err(|errno| errno.to_string()), &[])?;

    let mut leftovers = Leftovers::default();
    let mut overlays = Overlays::default();
    while let Ok((request, fds)) = wire::receive(&control) {
        let mut socket = None;
        let result = match request {
            Request::Prepare { bytes } => prepare(bytes).map(|()| 0),
            Request::Spawn => fork(isolated, &control, fds),
            Request::Socket { ipv6 } => {
                tcp_socket(ipv6).map(|made| socket = Some(made)).map(|()| 0)
            }
            Request::Mount(overlay) => overlays.mount(overlay).map(|()| 0),
            Request::Unmount(number) => overlays.unmount(number).map(|()| 0),
            Request::Refresh => overlays.refresh().map(|()| 0),
            Request::RemoveLater(path, identity) => {
                leftovers.add_file(path.into(), identity);
                Ok(0)
            }
            Request::DestroyLater(object) => {
                leftovers.add_object(object);
                Ok(0)
            }
        };
        let reply: Reply = result.map_err(|error| error.to_string());
        _ = wire::send(&control, &reply, socket.as_ref().map(AsFd::as_fd).as_slice());
    }

    // Since `SIGCHLD` is ignored, this returns only once every supervisor has ended.
    _ = rustix::process::wait(WaitOptions::empty());
    leftovers.remove();
    Ok(())
}

fn tcp_socket(ipv6: bool) -> io::Result<OwnedFd> {
    let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
    Ok(socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
}

/// Brings up the loopback, and makes the folders that this caller's commands share.
fn prepare(bytes: u64) -> io::Result<()> {
    mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    let files = (bytes / BYTES_PER_FILE).max(BYTES_PER_FILE);
    let options = CString::new(format!("mode=755,size={},nr_inodes={files}", bytes.max(1)))?;
    mount("tmpfs", STAGE, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, &*options)?;
    for (name, mode) in [("root", 0o755), ("cache", 0o755), ("empty", 0), ("shm", 0o1777)] {
        let path = Path::new(STAGE).join(name);
        fs::create_dir(&path)?;
        rustix::fs::chmod(&path, Mode::from_raw_mode(mode))?;
    }

    // So that a port such as 80 can be forwarded in. Commands work without it.
    _ = fs::write("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
    let up = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as _;
    configure("lo", libc::SIOCSIFFLAGS as _, |setting| setting.ifru_flags = up)?;
    // Some programs, such as yarn, take a machine that has only 127.0.0.1 for one with no network.
    let sa_data = [0, 0, 127, 0, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0];
    let address = libc::sockaddr { sa_family: libc::AF_INET as _, sa_data };
    _ = configure("lo:0", libc::SIOCSIFADDR as _, |setting| setting.ifru_addr = address);
    Ok(())
}

/// Makes a request that sets something about a network interface.
fn configure(
    name: &str,
    request: libc::c_ulong,
    fill: impl FnOnce(&mut libc::__c_anonymous_ifr_ifru),
) -> io::Result<()> {
    let socket = tcp_socket(false)?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut interface: libc::ifreq = unsafe { std::mem::zeroed() };
    for (own, byte) in interface.ifr_name.iter_mut().zip(name.bytes()) {
        *own = byte as _;
    }
    fill(&mut interface.ifr_ifru);
    // SAFETY: the call only reads `interface`, which outlives it.
    let done = unsafe { libc::ioctl(socket.as_raw_fd(), request as _, &interface) };
    if done == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn fork(isolated: bool, control: &UnixStream, fds: Vec<OwnedFd>) -> io::Result<i32> {
    let [socket] =
        <[OwnedFd; 1]>::try_from(fds).map_err(|_| io::Error::other("too many open files"))?;
    let namespaces =
        if isolated { libc::CLONE_NEWPID | libc::CLONE_NEWNS | libc::CLONE_NEWIPC } else { 0 };
    // SAFETY: with no new stack this is `fork`, and there is no other thread to hold a lock.
    match unsafe {
        libc::syscall(libc::SYS_clone, namespaces | libc::SIGCHLD, 0usize, 0usize, 0usize, 0usize)
    } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            // SAFETY: the child never returns to the code that owns these descriptors.
            unsafe {
                libc::close(0);
                libc::close(control.as_raw_fd());
            }
            let _stdin = fs::File::open("/dev/null");
            _ = std::panic::catch_unwind(|| supervisor::run(&socket.into(), isolated));
            exit()
        }
        pid => Ok(pid as i32),
    }
}
