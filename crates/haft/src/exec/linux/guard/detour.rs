//! Having a thread make its call with another path, for what we cannot do in its place: to run a
//! program that is in a layer, or to enter a folder there.
//!
//! A listener cannot change a call's arguments. So for the length of that one call we are the
//! thread's debugger. This guards nothing: the call that it then makes is heard like any other.

use std::{
    ffi::{OsString, c_void},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
};

use libc::c_long;
use rustix::io::{self, Errno};

use super::{
    notices::{Notice, check},
    task::Task,
};

/// Where the registers are in the kernel's set, and how long the instruction for a system call is.
struct Layout {
    counter: usize,
    number: usize,
    arguments: [usize; 6],
    result: usize,
    instruction: u64,
}

const LAYOUT: Layout = cfg_select! {
    target_arch = "x86_64" => {
        Layout { counter: 16, number: 10, arguments: [14, 13, 12, 7, 9, 8], result: 10, instruction: 2 }
    }
    target_arch = "aarch64" => {
        Layout { counter: 32, number: 8, arguments: [0, 1, 2, 3, 4, 5], result: 0, instruction: 4 }
    }
    _ => {
        Layout { counter: 0, number: 17, arguments: [10, 11, 12, 13, 14, 15], result: 10, instruction: 4 }
    }
};

/// Room for the registers of any of them.
type Registers = [u64; 40];

/// How a thread stops at the start and at the end of a system call.
const AT_A_CALL: i32 = libc::SIGTRAP | 0x80;

/// Results from this one up are errors.
const FIRST_ERROR: u64 = -4095i64 as u64;

pub(super) struct Detour {
    /// Which argument is the path.
    index: usize,
    path: PathBuf,
    /// A program's arguments, if they are to change: these words, and then those at these addresses.
    arguments: Option<(Vec<OsString>, Vec<u64>)>,
}

impl Detour {
    pub(super) fn to(index: usize, path: PathBuf) -> Detour {
        Detour { index, path, arguments: None }
    }

    pub(super) fn with_arguments(self, words: Vec<OsString>, rest: Vec<u64>) -> Detour {
        Detour { arguments: Some((words, rest)), ..self }
    }

    /// Answers the call. It needs a thread of its own, whose end lets the other go whatever has gone
    /// wrong. It is an error if the call has not been answered, as when the thread has a debugger.
    pub(super) fn take(&self, notice: &Notice) -> io::Result<()> {
        let mut tracee = Tracee::seize(notice.call.thread)?;
        notice.answer(&Err(Errno::NOSYS));
        _ = self.repeat(&mut tracee, notice);
        tracee.release();
        Ok(())
    }

    fn repeat(&self, tracee: &mut Tracee, notice: &Notice) -> io::Result<()> {
        tracee.wait()?;
        let mut saved = tracee.registers()?;
        saved[LAYOUT.counter] = notice.next_instruction;
        let mut arguments = notice.call.arguments;
        let length = self.lay_out(0, &mut arguments).len() as u64;
        let access = (libc::PROT_READ | libc::PROT_WRITE) as u64;
        let kind = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as u64;
        let mut result =
            tracee.call(saved, libc::SYS_mmap, [0, length, access, kind, u64::MAX, 0])?;
        if result < FIRST_ERROR {
            let memory = result;
            Task(tracee.thread as u32).write(memory, &self.lay_out(memory, &mut arguments))?;
            result = tracee.call(saved, notice.call.number, arguments)?;
            if notice.call.number == libc::SYS_execve && result == 0 {
                return Ok(());
            }
            tracee.call(saved, libc::SYS_munmap, [memory, length, 0, 0, 0, 0])?;
        }
        saved[LAYOUT.result] = result;
        tracee.set_registers(saved)
    }

    /// The bytes to put at `address`, at which `arguments` are made to point.
    fn lay_out(&self, address: u64, arguments: &mut [u64; 6]) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut add = |text: &[u8]| {
            let start = address + bytes.len() as u64;
            bytes.extend([text, b"\0"].concat());
            start
        };
        arguments[self.index] = add(self.path.as_os_str().as_bytes());
        if let Some((words, rest)) = &self.arguments {
            let list = Vec::from_iter(words.iter().map(|word| add(word.as_bytes())));
            bytes.resize(bytes.len().next_multiple_of(size_of::<u64>()), 0);
            arguments[self.index + 1] = address + bytes.len() as u64;
            bytes.extend(list.iter().chain(rest).chain(&[0]).flat_map(|it| it.to_ne_bytes()));
        }
        bytes
    }
}

struct Tracee {
    /// It changes if a thread other than the first runs a program.
    thread: i32,
    /// The signals that have come meanwhile.
    held: Vec<i32>,
}

impl Tracee {
    /// The thread stops as soon as its call has been answered.
    fn seize(thread: u32) -> io::Result<Tracee> {
        let tracee = Tracee { thread: thread as i32, held: Vec::new() };
        tracee.request(libc::PTRACE_SEIZE as _, 0, libc::PTRACE_O_TRACESYSGOOD as usize as _)?;
        tracee.request(libc::PTRACE_INTERRUPT as _, 0, std::ptr::null_mut())?;
        Ok(tracee)
    }

    /// Waits for it to stop, and says whether that is at a system call.
    fn wait(&mut self) -> io::Result<bool> {
        let mut status = 0;
        // SAFETY: the call writes only `status`. With these flags it waits for this one thread.
        let wait =
            || check(unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) });
        self.thread = io::retry_on_intr(wait)? as i32;
        if !libc::WIFSTOPPED(status) {
            return Err(Errno::SRCH);
        }
        let is_an_event = status >> 16 != 0;
        let signal = libc::WSTOPSIG(status);
        if signal != AT_A_CALL && !is_an_event {
            self.held.push(signal);
        }
        Ok(signal == AT_A_CALL)
    }

    /// Has it go back over its last instruction, as another call, and gives the result.
    fn call(
        &mut self,
        mut registers: Registers,
        number: c_long,
        arguments: [u64; 6],
    ) -> io::Result<u64> {
        registers[LAYOUT.counter] -= LAYOUT.instruction;
        registers[LAYOUT.number] = number as u64;
        for (index, argument) in LAYOUT.arguments.into_iter().zip(arguments) {
            registers[index] = argument;
        }
        self.set_registers(registers)?;
        let mut stops = 0;
        while stops < 2 {
            self.request(libc::PTRACE_SYSCALL as _, 0, std::ptr::null_mut())?;
            stops += usize::from(self.wait()?);
        }
        Ok(self.registers()?[LAYOUT.result])
    }

    fn registers(&self) -> io::Result<Registers> {
        let mut registers = [0; _];
        self.exchange(libc::PTRACE_GETREGSET as _, &mut registers).map(|()| registers)
    }

    fn set_registers(&self, mut registers: Registers) -> io::Result<()> {
        self.exchange(libc::PTRACE_SETREGSET as _, &mut registers)
    }

    fn exchange(&self, request: c_long, registers: &mut Registers) -> io::Result<()> {
        let iov_len = size_of::<Registers>();
        let mut room = libc::iovec { iov_base: registers.as_mut_ptr().cast(), iov_len };
        self.request(request, libc::NT_PRSTATUS as usize, (&raw mut room).cast())
    }

    fn release(self) {
        for &signal in &self.held {
            // SAFETY: `tkill` has no preconditions.
            unsafe { libc::syscall(libc::SYS_tkill, self.thread, signal) };
        }
        _ = self.request(libc::PTRACE_DETACH as _, 0, std::ptr::null_mut());
    }

    fn request(&self, request: c_long, address: usize, data: *mut c_void) -> io::Result<()> {
        // SAFETY: each caller passes what its request takes, and that outlives the call.
        check(unsafe { libc::syscall(libc::SYS_ptrace, request, self.thread, address, data) })
            .map(drop)
    }
}
