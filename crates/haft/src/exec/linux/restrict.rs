//! What a command gives up just before it starts: capabilities, paths and system calls.

use std::{collections::BTreeMap, io, sync::LazyLock};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus,
    Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::wire::{AccessRules, Sockets};

/// The newest Landlock whose rights we have thought about. An older kernel enforces what it has.
const LANDLOCK: ABI = ABI::V6;

/// Calls that change mounts, enter the kernel's less guarded parts, or get round this filter.
const FORBIDDEN: [libc::c_long; 29] = [
    libc::SYS_add_key,
    libc::SYS_bpf,
    libc::SYS_chroot,
    libc::SYS_clone3,
    libc::SYS_delete_module,
    libc::SYS_finit_module,
    libc::SYS_fsconfig,
    libc::SYS_fsmount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_init_module,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
    libc::SYS_io_uring_setup,
    libc::SYS_kexec_load,
    libc::SYS_keyctl,
    libc::SYS_mount,
    libc::SYS_mount_setattr,
    libc::SYS_move_mount,
    libc::SYS_open_by_handle_at,
    libc::SYS_open_tree,
    libc::SYS_perf_event_open,
    libc::SYS_pivot_root,
    libc::SYS_reboot,
    libc::SYS_request_key,
    libc::SYS_setns,
    libc::SYS_syslog,
    libc::SYS_umount2,
    libc::SYS_userfaultfd,
];

/// Ways to a file that the guard does not hear, and that programs can do without. One that sets up
/// Landlock for itself would be deceived, since it is the guard that opens its files.
const UNGUARDED: &[libc::c_long] = &[
    libc::SYS_landlock_create_ruleset,
    libc::SYS_openat2,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_uselib,
];

/// What only namespaces would keep from other programs, and few need.
const SHARED: [libc::c_long; 2] = [libc::SYS_mq_open, libc::SYS_mq_unlink];

/// The first call that is newer than this code. That and later ones have older forms.
const FIRST_UNKNOWN_CALL: u32 = 463;

/// Requests that change a file through a descriptor for reading, or have signals sent to a process:
/// `FS_IOC_SETFLAGS`, `FS_IOC_FSSETXATTR`, `FS_IOC_ENABLE_VERITY`, `FIOSETOWN` and `SIOCSPGRP`.
const UNGUARDED_IOCTLS: [u64; 5] = [0x4008_6602, 0x401c_5820, 0x4080_6685, 0x8901, 0x8902];

const F_SETOWN_EX: u64 = 15;
const IOPRIO_WHO_USER: u64 = 3;

/// Root keeps only what it takes to work in files of any owner.
pub(super) const KEPT_CAPABILITIES: CapabilitySet =
    CapabilitySet::CHOWN.union(CapabilitySet::FOWNER).union(CapabilitySet::DAC_OVERRIDE);

/// The version of this kernel's Landlock, or 0 if it has none.
pub(super) fn landlock_version() -> i64 {
    const ASK_FOR_VERSION: u32 = 1;
    static VERSION: LazyLock<i64> = LazyLock::new(|| {
        // SAFETY: with this flag, the call takes no attributes and makes nothing.
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_FOR_VERSION) }
    });
    (*VERSION).max(0)
}

pub(super) struct Lockdown {
    /// `None` if namespaces do the work, and Landlock would be in the way.
    ruleset: Option<RulesetCreated>,
    /// `None` once the guard's filter has taken it in.
    pub(super) filter: Option<BpfProgram>,
    /// Whether there are namespaces, and so Landlock is only a second line.
    contained: bool,
    obeys_modes: bool,
}

impl Lockdown {
    pub(super) fn prepare(access: &AccessRules, is_guarded: bool) -> io::Result<Lockdown> {
        let contained = access.sockets == Sockets::Contained;
        let ruleset = || {
            let ruleset = Ruleset::default().handle_access(AccessFs::from_all(LANDLOCK))?;
            // One caller's commands may talk to each other, and namespaces keep out the rest.
            let ruleset =
                if contained { ruleset } else { ruleset.scope(Scope::from_all(LANDLOCK))? };
            let ruleset = ruleset
                .create()?
                .add_rules(path_beneath_rules(&access.readable, AccessFs::from_read(LANDLOCK)))?;
            ruleset.add_rules(path_beneath_rules(&access.writable, AccessFs::from_all(LANDLOCK)))
        };
        // The first version refuses every rename between folders, unless it is the guard that renames.
        let is_in_the_way = contained && !is_guarded && access.landlock_version == 1;
        let ruleset = (!is_in_the_way).then(ruleset).transpose().map_err(io::Error::other)?;
        let filter = Some(filter(access.sockets, is_guarded).map_err(io::Error::other)?);
        Ok(Lockdown { ruleset, filter, contained, obeys_modes: access.obeys_modes })
    }

    pub(super) fn apply(self) -> io::Result<()> {
        drop_capabilities(self.obeys_modes)?;
        if let Some(ruleset) = self.ruleset {
            let status = ruleset.restrict_self().map_err(|_| io::ErrorKind::PermissionDenied)?;
            if status.ruleset == RulesetStatus::NotEnforced && !self.contained {
                return Err(io::Error::from_raw_os_error(libc::ENOSYS));
            }
        }
        let Some(filter) = &self.filter else { return Ok(()) };
        seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())
    }
}

/// Users other than root lose all at `exec` anyway.
fn drop_capabilities(obeys_modes: bool) -> io::Result<()> {
    let mut wanted = KEPT_CAPABILITIES;
    wanted.set(CapabilitySet::DAC_OVERRIDE, !obeys_modes);
    let kept = rustix::thread::capabilities(None)?.permitted & wanted;
    // With no new privileges, `exec` cannot give back what is dropped here.
    rustix::thread::set_no_new_privs(true)?;
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

fn filter(sockets: Sockets, is_guarded: bool) -> Result<BpfProgram, seccompiler::BackendError> {
    let argument =
        |index, test, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value);
    let only = |condition| SeccompRule::new(vec![condition?]);
    let new_user = libc::CLONE_NEWUSER as u64;
    let families: &[i32] = match sockets {
        Sockets::None => &[],
        Sockets::Internet => &[libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK],
        Sockets::Guarded | Sockets::Contained => {
            &[libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK, libc::AF_UNIX]
        }
    };
    let other_family: Vec<_> = families
        .iter()
        .map(|&family| argument(0, SeccompCmpOp::Ne, family as u64))
        .collect::<Result<_, _>>()?;

    let mut forbidden = FORBIDDEN.to_vec();
    if is_guarded {
        forbidden.extend(UNGUARDED);
    }
    if sockets != Sockets::Contained {
        forbidden.extend(SHARED);
    }
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> =
        forbidden.into_iter().map(|call| (call as _, Vec::new())).collect();
    rules.insert(
        libc::SYS_socket as _,
        if families.is_empty() { vec![] } else { vec![SeccompRule::new(other_family)?] },
    );
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        rules.insert(
            call as _,
            vec![only(argument(0, SeccompCmpOp::MaskedEq(new_user), new_user))?],
        );
    }
    if sockets != Sockets::Contained {
        // A datagram socket can be sent to any name, even if it was made as one of a pair.
        let datagram = argument(1, SeccompCmpOp::MaskedEq(0xE), libc::SOCK_DGRAM as u64);
        rules.insert(libc::SYS_socketpair as _, vec![only(datagram)?]);
        // With this flag, sending connects a socket.
        let connects = libc::MSG_FASTOPEN as u64;
        for (call, index) in
            [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)]
        {
            rules.insert(
                call as _,
                vec![only(argument(index, SeccompCmpOp::MaskedEq(connects), connects))?],
            );
        }
        let is = |index, value| only(argument(index, SeccompCmpOp::Eq, value));
        rules.insert(
            libc::SYS_ioctl as _,
            UNGUARDED_IOCTLS.into_iter().map(|it| is(1, it)).collect::<Result<_, _>>()?,
        );
        rules.insert(libc::SYS_fcntl as _, vec![is(1, F_SETOWN_EX)?]);
        rules.insert(libc::SYS_setpriority as _, vec![is(0, libc::PRIO_USER as u64)?]);
        rules.insert(libc::SYS_ioprio_set as _, vec![is(0, IOPRIO_WHO_USER)?]);
    }
    // `ENOSYS` makes programs fall back, as from `clone3`, whose flags a filter cannot see.
    let arch = std::env::consts::ARCH.try_into()?;
    let missing = SeccompAction::Errno(libc::ENOSYS as u32);
    let mut program: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, missing, arch)?.try_into()?;

    // This takes in x32 too, which has the same calls under numbers from 2^30.
    let instruction =
        |code: u32, jf, k| seccompiler::sock_filter { code: code as u16, jt: 0, jf, k };
    let no_later_calls = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, FIRST_UNKNOWN_CALL),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    program.splice(..0, no_later_calls);
    Ok(program)
}
