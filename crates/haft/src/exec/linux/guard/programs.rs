//! Letting a command run a program.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::Read,
    os::unix::ffi::OsStrExt,
};

use rustix::{
    fs::OFlags,
    io::{self, Errno},
};

use super::{
    Guard,
    detour::Detour,
    notices::Reply,
    open::reopen,
    resolve::{At, Last, Object, path_of},
};
use crate::exec::Use;

/// The kernel's limits on a script's first line, and on scripts that are the interpreters of others.
const MAX_FIRST_LINE: u64 = 256;
const MAX_INTERPRETERS: usize = 4;

/// No command line has room for more.
const MAX_ARGUMENTS: u64 = 1 << 18;

impl Guard {
    /// Only the kernel can run a program, and it reads the path afresh. So all that stands behind
    /// this check is the mounts or Landlock, which know of whole folders.
    pub(super) fn run(&self, at: &At, last: Last) -> io::Result<Reply> {
        let mut program = self.object(at, last, Use::Read)?;
        if !self.orders.places.has_layers() || self.notice.call.number != libc::SYS_execve {
            return Ok(Reply::GoOn);
        }
        // The kernel would look for a script's interpreter itself, and that may be in a layer too.
        let mut needs_a_detour = !self.kernel_finds(at, last, &program);
        let mut words = vec![at.path.clone().into_os_string()];
        for _ in 0..MAX_INTERPRETERS {
            let Some(first_words) = interpreter(&program) else { break };
            let at = At { folder: libc::AT_FDCWD, path: first_words[0].clone().into() };
            program = self.object(&at, Last::Follow, Use::Read)?;
            needs_a_detour |= !self.kernel_finds(&at, Last::Follow, &program);
            words.splice(..0, first_words);
        }
        if !needs_a_detour {
            return Ok(Reply::GoOn);
        }
        let detour = Detour::to(0, path_of(&program.link())?);
        self.send_on(match words.len() {
            1 => detour,
            _ => detour.with_arguments(words, self.later_arguments()?),
        })
    }

    pub(super) fn send_on(&self, detour: Detour) -> io::Result<Reply> {
        let gate = self.orders.gate.clone();
        self.notice.answer_later(move |notice| {
            detour.take(notice).map(|()| Reply::Later).inspect_err(|_| {
                gate.inspect(|gate| gate.refusals.note_debugged());
            })
        })
    }

    /// The addresses of the waiting `execve`'s arguments, but for the first.
    fn later_arguments(&self) -> io::Result<Vec<u64>> {
        let list = self.notice.call.arguments[1];
        let mut addresses = Vec::new();
        for index in 0..MAX_ARGUMENTS {
            match self.task().read_words(list + index * size_of::<u64>() as u64)? {
                [0] => return Ok(addresses.into_iter().skip(1).collect()),
                [address] => addresses.push(address as u64),
            }
        }
        Err(Errno::TOOBIG)
    }
}

/// What a script's first line names: a program, and perhaps one argument for it.
fn interpreter(script: &Object) -> Option<Vec<OsString>> {
    if !script.kind().is_file() || script.stat.st_mode & 0o111 == 0 {
        return None;
    }
    let mut start = Vec::new();
    let file = File::from(reopen(script, OFlags::RDONLY).ok()?);
    file.take(MAX_FIRST_LINE).read_to_end(&mut start).ok()?;
    let line = start.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let is_blank = |byte: &u8| b" \t".contains(byte);
    let line = &line
        [line.iter().position(|it| !is_blank(it))?..=line.iter().rposition(|it| !is_blank(it))?];
    Some(
        line.splitn(2, is_blank)
            .map(|word| OsStr::from_bytes(word.trim_ascii_start()).into())
            .collect(),
    )
}
