//! Keeping a command away from other programs' processes and shared memory, with no namespaces.
//!
//! These calls name their target by a number in a register, which no other thread can alter.

use libc::c_long;
use rustix::io::{self, Errno};

use super::{
    Guard,
    notices::{Call, Reply, check},
};
use crate::exec::linux::{
    family::{Family, is_descendant},
    leftovers::Ipc,
};

/// The calls that act on a process, each with the index of the argument that names it.
pub(super) const ON_PROCESSES: [(c_long, u8); 13] = [
    (libc::SYS_ioprio_set, 1),
    (libc::SYS_kill, 0),
    (libc::SYS_pidfd_open, 0),
    (libc::SYS_prlimit64, 0),
    (libc::SYS_rt_sigqueueinfo, 0),
    (libc::SYS_rt_tgsigqueueinfo, 0),
    (libc::SYS_sched_setaffinity, 0),
    (libc::SYS_sched_setattr, 0),
    (libc::SYS_sched_setparam, 0),
    (libc::SYS_sched_setscheduler, 0),
    (libc::SYS_setpriority, 1),
    (libc::SYS_tgkill, 0),
    (libc::SYS_tkill, 0),
];

pub(super) const ON_IPC: [c_long; 11] = [
    libc::SYS_msgctl,
    libc::SYS_msgget,
    libc::SYS_msgrcv,
    libc::SYS_msgsnd,
    libc::SYS_semctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_shmget,
];

impl Guard {
    /// A negative number is a group of processes, and -1 is all of the user's.
    pub(super) fn reach_process(&self, target: i32) -> io::Result<Reply> {
        let is_own = match target {
            -1 => false,
            0 => true,
            // A group lies within a session, and the command began with one of its own.
            ..0 => Family::of(self.supervisor)
                .members()
                .iter()
                .any(|it| Some(it.pgrp) == target.checked_neg()),
            _ => is_descendant(target, self.supervisor),
        };
        if is_own { Ok(Reply::GoOn) } else { Err(Errno::SRCH) }
    }

    pub(super) fn use_ipc(&self) -> io::Result<Reply> {
        let belongings = self.orders.belongings.as_ref().ok_or(Errno::NOSYS)?;
        let Call { number, mut arguments, .. } = self.notice.call;
        let named = match number {
            libc::SYS_shmget | libc::SYS_shmat | libc::SYS_shmctl => Ipc::Memory,
            libc::SYS_semget | libc::SYS_semop | libc::SYS_semtimedop | libc::SYS_semctl => {
                Ipc::Semaphores
            }
            _ => Ipc::Queue,
        };
        let flags_at = match number {
            libc::SYS_shmget | libc::SYS_semget => 2,
            libc::SYS_msgget => 1,
            _ if belongings.has_ipc(named(arguments[0] as i32)) => return Ok(Reply::GoOn),
            _ => return Err(Errno::INVAL),
        };
        let flags = arguments[flags_at] as i32;
        let is_private = arguments[0] as i32 == libc::IPC_PRIVATE;
        let mut get = |flags: i32| {
            arguments[flags_at] = flags as u64;
            // SAFETY: these three calls take only numbers.
            check(unsafe { libc::syscall(number, arguments[0], arguments[1], arguments[2]) })
        };
        if is_private || flags & libc::IPC_CREAT != 0 {
            match get(flags | libc::IPC_EXCL) {
                Err(Errno::EXIST) if flags & libc::IPC_EXCL == 0 => {}
                made => {
                    return made
                        .inspect(|id| belongings.add_ipc(named(*id as i32)))
                        .map(Reply::Value);
                }
            }
        }
        let id = get(flags & !libc::IPC_CREAT)?;
        if belongings.has_ipc(named(id as i32)) { Ok(Reply::Value(id)) } else { Err(Errno::ACCESS) }
    }
}
