//! Finding the processes of one command: the descendants of its supervisor.
//!
//! Orphans come back to the supervisor, so no process can leave the family.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use procfs::process::{FDTarget, Process, Stat};
use rustix::process::{Pid, Signal, kill_process};

pub(super) struct Family {
    supervisor: i32,
    /// The processes that were there at the last look, and were no members. None can become one.
    strangers: HashSet<i32>,
}

impl Family {
    pub(super) fn of(supervisor: i32) -> Family {
        Family { supervisor, strangers: HashSet::new() }
    }

    /// The supervisor is not among them.
    pub(super) fn members(&mut self) -> Vec<Stat> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let all: HashSet<i32> =
            entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
        self.strangers.retain(|pid| all.contains(pid));
        let mut children = HashMap::<i32, Vec<Stat>>::new();
        for stat in all.difference(&self.strangers).filter_map(|&pid| stat(pid)) {
            children.entry(stat.ppid).or_default().push(stat);
        }
        let mut members = children.remove(&self.supervisor).unwrap_or_default();
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.pid) {
            members.extend(children.remove(&parent).unwrap_or_default());
            next += 1;
        }
        // One whose parent ended as we looked may yet turn out to be a member.
        let mut known: Vec<i32> = self.strangers.iter().copied().chain([0]).collect();
        while let Some(parent) = known.pop() {
            for stranger in children.remove(&parent).unwrap_or_default() {
                self.strangers.insert(stranger.pid);
                known.push(stranger.pid);
            }
        }
        members
    }

    /// How long the members have computed, with those that have ended.
    pub(super) fn cpu_time(&mut self) -> Duration {
        let all = self.members().into_iter().chain(stat(self.supervisor));
        let ticks: u64 = all.map(|it| it.utime + it.stime + (it.cutime + it.cstime) as u64).sum();
        Duration::from_secs(ticks) / procfs::ticks_per_second() as u32
    }

    /// The inodes of the sockets that the members have open.
    pub(super) fn sockets(&mut self) -> HashSet<u64> {
        let members = self.members();
        let files = members.iter().filter_map(|it| Process::new(it.pid).ok()?.fd().ok()).flatten();
        let sockets = files.filter_map(|file| match file.ok()?.target {
            FDTarget::Socket(inode) => Some(inode),
            _ => None,
        });
        sockets.collect()
    }

    /// Signals each member's whole group, which also reaches those that are being forked.
    pub(super) fn signal(&mut self, signal: Signal) {
        let members = self.members();
        // The first process is in the supervisor's group until it has begun a session.
        let ours = stat(self.supervisor).map(|it| it.pgrp);
        let groups: HashSet<i32> = members.iter().map(|member| member.pgrp).collect();
        for group in groups
            .into_iter()
            .filter(|group| ours.is_some_and(|it| it != *group))
            .filter_map(Pid::from_raw)
        {
            _ = rustix::process::kill_process_group(group, signal);
        }
        for member in
            members.iter().filter(|it| Some(it.pgrp) == ours).filter_map(|it| Pid::from_raw(it.pid))
        {
            _ = kill_process(member, signal);
        }
    }
}

/// Whether a process or a thread is below `supervisor`.
pub(super) fn is_descendant(pid: i32, supervisor: i32) -> bool {
    let parent = |pid: &i32| stat(*pid).map(|it| it.ppid);
    std::iter::successors(parent(&pid), parent).any(|above| above == supervisor)
}

fn stat(pid: i32) -> Option<Stat> {
    Process::new(pid).and_then(|process| process.stat()).ok()
}
