//! What a command gives up just before it starts: capabilities, paths and system calls.

use std::{collections::BTreeMap, io};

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

pub(super) struct Lockdown {
    ruleset: RulesetCreated,
    filter: BpfProgram,
    /// Whether there are namespaces, and so Landlock is only a second line.
    contained: bool,
    obeys_modes: bool,
}

impl Lockdown {
    pub(super) fn prepare(access: &AccessRules) -> io::Result<Lockdown> {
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
        let ruleset = ruleset().map_err(io::Error::other)?;
        let filter = filter(access.sockets).map_err(io::Error::other)?;
        Ok(Lockdown { ruleset, filter, contained, obeys_modes: access.obeys_modes })
    }

    pub(super) fn apply(self) -> io::Result<()> {
        drop_capabilities(self.obeys_modes)?;
        let status = self.ruleset.restrict_self().map_err(|_| io::ErrorKind::PermissionDenied)?;
        if status.ruleset == RulesetStatus::NotEnforced && !self.contained {
            return Err(io::Error::from_raw_os_error(libc::ENOSYS));
        }
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())
    }
}

/// Root keeps only what it takes to work in files of any owner. Others lose all at `exec` anyway.
fn drop_capabilities(obeys_modes: bool) -> io::Result<()> {
    let mut wanted = CapabilitySet::CHOWN | CapabilitySet::FOWNER;
    wanted.set(CapabilitySet::DAC_OVERRIDE, !obeys_modes);
    let kept = rustix::thread::capabilities(None)?.permitted & wanted;
    // With no new privileges, `exec` cannot give back what is dropped here.
    rustix::thread::set_no_new_privs(true)?;
    let sets =
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}

fn filter(sockets: Sockets) -> Result<BpfProgram, seccompiler::BackendError> {
    let argument =
        |index, test, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value);
    let only = |condition| SeccompRule::new(vec![condition?]);
    let new_user = libc::CLONE_NEWUSER as u64;
    let families: &[i32] = match sockets {
        Sockets::None => &[],
        Sockets::Internet => &[libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK],
        Sockets::Contained => &[libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK, libc::AF_UNIX],
    };
    let other_family: Vec<_> = families
        .iter()
        .map(|&family| argument(0, SeccompCmpOp::Ne, family as u64))
        .collect::<Result<_, _>>()?;

    let mut rules: BTreeMap<i64, Vec<SeccompRule>> =
        FORBIDDEN.into_iter().map(|call| (call as _, Vec::new())).collect();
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
    }
    // `ENOSYS` makes programs fall back, as from `clone3`, whose flags a filter cannot see.
    let arch = std::env::consts::ARCH.try_into()?;
    let missing = SeccompAction::Errno(libc::ENOSYS as u32);
    let mut program: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, missing, arch)?.try_into()?;

    // x32 has the same calls under numbers from 2^30, and seccompiler does not tell it from x86-64.
    let instruction =
        |code: u32, jf, k| seccompiler::sock_filter { code: code as u16, jt: 0, jf, k };
    let no_x32 = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, 1 << 30),
        instruction(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ];
    program.splice(..0, no_x32);
    Ok(program)
}
