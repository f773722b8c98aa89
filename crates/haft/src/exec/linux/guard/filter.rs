//! The seccomp filter that stops a command at each call which the guard has to hear.

use std::{
    collections::BTreeMap,
    io,
    os::fd::{FromRawFd, OwnedFd},
};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::{
    calls::{ON_FILES, ON_METADATA, OPENS},
    looking::{OTHER_LOOKS, STATS},
    neighbours::{ON_IPC, ON_PROCESSES},
    sockets::ON_SOCKETS,
};
use crate::exec::linux::wire::Guarding;

/// Once we have taken a call up, only a fatal signal interrupts it. Linux 5.19 has this.
const WAIT_KILLABLE_RECV: libc::c_ulong = 1 << 5;

pub(in crate::exec::linux) struct Filter(BpfProgram);

impl Filter {
    /// It hears only the calls that `first` allows. One filter costs less to set up than two.
    pub(in crate::exec::linux) fn after(
        mut first: BpfProgram,
        guarding: Guarding,
    ) -> io::Result<Filter> {
        let length = first.len();
        for (index, instruction) in first.iter_mut().enumerate() {
            if returns(instruction, libc::SECCOMP_RET_ALLOW) {
                instruction.code = (libc::BPF_JMP | libc::BPF_JA) as u16;
                instruction.k = (length - index - 1) as u32;
            }
        }
        first.extend(program(guarding).map_err(io::Error::other)?);
        Ok(Filter(first))
    }

    /// Puts this process under it, and gives the descriptor to listen on. It fails with `EBUSY`
    /// under another listener, as when haft runs in haft.
    pub(in crate::exec::linux) fn apply(&self) -> io::Result<OwnedFd> {
        let listens = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        match self.apply_with(listens | WAIT_KILLABLE_RECV) {
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => self.apply_with(listens),
            applied => applied,
        }
    }

    fn apply_with(&self, flags: libc::c_ulong) -> io::Result<OwnedFd> {
        let program =
            libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr() as *mut _ };
        // SAFETY: seccompiler's instructions are laid out as the kernel's, which only reads them.
        // With these flags, success gives a new descriptor.
        unsafe {
            match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) {
                -1 => Err(io::Error::last_os_error()),
                fd => Ok(OwnedFd::from_raw_fd(fd as i32)),
            }
        }
    }
}

fn program(guarding: Guarding) -> Result<BpfProgram, seccompiler::BackendError> {
    let argument =
        |index, test, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value);
    let has_flag = |index, flag: i32| {
        SeccompRule::new(vec![argument(index, SeccompCmpOp::MaskedEq(flag as u64), flag as u64)?])
    };
    let mut always = [ON_FILES, &[libc::SYS_connect]].concat();
    if guarding.filters_listings {
        always.push(libc::SYS_getdents64);
    }
    if guarding.is_alone {
        always.extend([ON_METADATA, &ON_SOCKETS, &ON_IPC].concat());
    }
    if guarding.has_layers {
        always.extend([ON_METADATA, OTHER_LOOKS].concat());
    }
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> =
        always.into_iter().map(|call| (call as _, Vec::new())).collect();
    let lacks_flag = |index, flag: i32| {
        SeccompRule::new(vec![argument(index, SeccompCmpOp::MaskedEq(flag as u64), 0)?])
    };
    for &(call, index) in OPENS {
        let only = (!guarding.has_layers).then(|| lacks_flag(index, libc::O_PATH));
        rules.insert(call as _, only.into_iter().collect::<Result<_, _>>()?);
    }
    for (call, index) in STATS.into_iter().filter(|_| guarding.has_layers) {
        rules.insert(call as _, vec![lacks_flag(index, libc::AT_EMPTY_PATH)?]);
    }
    let stops_appending = vec![
        argument(1, SeccompCmpOp::Eq, libc::F_SETFL as u64)?,
        argument(2, SeccompCmpOp::MaskedEq(libc::O_APPEND as u64), 0)?,
    ];
    rules.insert(libc::SYS_fcntl as _, vec![SeccompRule::new(stops_appending)?]);
    rules.insert(libc::SYS_pwritev2 as _, vec![has_flag(5, libc::RWF_NOAPPEND)?]);
    let hides_its_memory = vec![
        argument(0, SeccompCmpOp::Eq, libc::PR_SET_DUMPABLE as u64)?,
        argument(1, SeccompCmpOp::Eq, 0)?,
    ];
    rules.insert(libc::SYS_prctl as _, vec![SeccompRule::new(hides_its_memory)?]);
    if guarding.is_alone {
        // To each of these, 0 is the caller itself.
        for (call, index) in ON_PROCESSES {
            let is_another = argument(index, SeccompCmpOp::Ne, 0)?;
            rules.insert(call as _, vec![SeccompRule::new(vec![is_another])?]);
        }
        let names_who_is_signalled = argument(1, SeccompCmpOp::Eq, libc::F_SETOWN as u64)?;
        let rule = SeccompRule::new(vec![names_who_is_signalled])?;
        rules.entry(libc::SYS_fcntl as _).or_default().push(rule);
    }

    // seccompiler has no action for a listener, so another stands in for it.
    let arch = std::env::consts::ARCH.try_into()?;
    let mut program: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trace(0), arch)?
            .try_into()?;
    for instruction in &mut program {
        if returns(instruction, libc::SECCOMP_RET_TRACE) {
            instruction.k = libc::SECCOMP_RET_USER_NOTIF;
        }
    }
    Ok(program)
}

fn returns(instruction: &seccompiler::sock_filter, action: u32) -> bool {
    u32::from(instruction.code) == libc::BPF_RET | libc::BPF_K && instruction.k == action
}
