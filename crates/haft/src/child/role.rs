//! Runs a function of ours in a new process.
//!
//! A library has no executable of its own, so this starts the host's again with a marker
//! variable. A constructor sees the variable and takes over before the host's `main`.

#![allow(unsafe_code, reason = "code that runs before `main`; each block says why it is sound")]

use std::{
    env,
    ffi::OsStr,
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    panic,
    process::{Child, Command, Stdio},
};

/// Something that the host's executable can be started as. [`role!`] declares one.
pub(crate) struct Role {
    /// What `ps` calls the process.
    pub name: &'static str,
    /// The marker. Its value is the argument of `main`.
    pub variable: &'static str,
    pub main: fn(&OsStr) -> io::Result<()>,
    pub constructor: &'static extern "C" fn(),
}

/// Declares a static [`Role`], and has it checked for in every program that haft is linked into.
/// `Role` must be in scope.
macro_rules! role {
    ($visibility:vis static $role:ident = ($name:literal, $variable:literal, $main:path)) => {
        $visibility static $role: Role = {
            extern "C" fn take_over() {
                $role.take_over();
            }
            // SAFETY: the section holds pointers to C functions, which may ignore their arguments.
            #[allow(unsafe_code)]
            #[unsafe(link_section = ".init_array")]
            #[used]
            static CONSTRUCTOR: extern "C" fn() = take_over;
            Role { name: $name, variable: $variable, main: $main, constructor: &CONSTRUCTOR }
        };
    };
}
pub(crate) use role;

impl Role {
    /// Starts the process. It has `stdin`, no other stream, and none of the host's variables.
    pub(crate) fn start(&self, argument: &str, stdin: OwnedFd) -> io::Result<Child> {
        if !self.can_start() {
            return Err(io::Error::other("haft is not part of the executable"));
        }
        Command::new("/proc/self/exe")
            .arg0(self.name)
            .current_dir("/")
            .env_clear()
            .envs(env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)))
            .env(self.variable, argument)
            .stdin(stdin)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
    }

    /// Whether starting our own executable would reach the constructor. From a shared library it
    /// would start a second copy of the host instead.
    pub(crate) fn can_start(&self) -> bool {
        let object = |address: *const libc::c_void| {
            // SAFETY: all zeros is a valid `Dl_info`, and `dladdr` only looks the address up.
            unsafe {
                let mut info: libc::Dl_info = std::mem::zeroed();
                libc::dladdr(address, &mut info);
                info.dli_fbase
            }
        };
        // SAFETY: `getauxval` has no preconditions.
        let executable = unsafe { libc::getauxval(libc::AT_PHDR) };
        !is_privileged() && object(executable as _) == object(*self.constructor as _)
    }

    /// Plays the role and exits, if this process was started for it.
    pub(crate) fn take_over(&self) {
        let Some(argument) = env::var_os(self.variable) else { return };
        if !is_privileged() {
            let succeeded = matches!(panic::catch_unwind(|| (self.main)(&argument)), Ok(Ok(())));
            // SAFETY: `_exit` has no preconditions. It runs nothing that the host has registered.
            unsafe { libc::_exit(i32::from(!succeeded)) }
        }
    }
}

/// Whether this is a set-user-id program, which must not take orders from whoever started it.
fn is_privileged() -> bool {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}
