//! One caller's commands, and those among them that are jobs.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{Job, OwnServer};
use crate::{Error, Result, net::Endpoint};

/// How many jobs that have ended a caller can still read.
const MAX_ENDED: usize = 100;

/// Clones share the commands.
#[derive(Clone, Default)]
pub(crate) struct Jobs {
    table: Arc<Mutex<Table>>,
}

#[derive(Default)]
struct Table {
    /// The jobs that are running, and the latest that have ended.
    by_id: BTreeMap<u32, Arc<Job>>,
    /// How many [`JobSlot`]s there are.
    reserved: usize,
    /// Every command that may still be running, in the foreground too.
    commands: Vec<Weak<Job>>,
}

/// Room for a job that is not in the table yet. It is given back when this is dropped.
pub(crate) struct JobSlot {
    jobs: Jobs,
    /// Whether a job has taken its place.
    is_filled: bool,
}

impl Drop for JobSlot {
    fn drop(&mut self) {
        if !self.is_filled {
            self.jobs.table.lock().reserved -= 1;
        }
    }
}

impl Jobs {
    /// Takes room for one more, if fewer than `most` are running or about to.
    pub(crate) fn reserve(&self, most: usize) -> Result<JobSlot> {
        let mut table = self.table.lock();
        let running = table.by_id.values().filter(|job| !job.has_ended()).count();
        if running + table.reserved >= most {
            return Err(Error::limit(format!("{most} jobs are running. Kill one first.")));
        }
        table.reserved += 1;
        Ok(JobSlot { jobs: self.clone(), is_filled: false })
    }

    /// Makes a command a job, in place of its slot, and gives its number.
    pub(crate) fn add(&self, job: &Arc<Job>, slot: Option<JobSlot>) -> u32 {
        job.detach();
        // Under one lock, or for a moment the job would count twice.
        let mut table = self.table.lock();
        if let Some(mut slot) = slot {
            slot.is_filled = true;
            table.reserved -= 1;
        }
        let id = table.by_id.last_key_value().map_or(1, |(last, _)| last + 1);
        table.by_id.insert(id, job.clone());
        let ended = table.by_id.iter().rev().filter(|(_, job)| job.has_ended());
        let forgotten: Vec<u32> = ended.skip(MAX_ENDED).map(|(id, _)| *id).collect();
        table.by_id.retain(|id, _| !forgotten.contains(id));
        id
    }

    #[allow(dead_code, reason = "for the command tools")]
    pub(crate) fn all(&self) -> Vec<(u32, Arc<Job>)> {
        self.table.lock().by_id.iter().map(|(id, job)| (*id, job.clone())).collect()
    }

    /// Has a command killed by [`kill_all`](Jobs::kill_all), whether it becomes a job or not.
    pub(crate) fn track(&self, job: &Arc<Job>) {
        let commands = &mut self.table.lock().commands;
        commands.retain(|job| job.strong_count() > 0);
        commands.push(Arc::downgrade(job));
    }

    /// The server of one of these commands that a request for `endpoint` is meant for. It blocks.
    pub(crate) fn server_at(&self, endpoint: &Endpoint) -> Option<OwnServer> {
        let mut monitors = self.commands().into_iter().filter_map(|job| job.monitor.clone());
        monitors.find_map(|monitor| OwnServer::find(monitor, endpoint))
    }

    fn commands(&self) -> Vec<Arc<Job>> {
        self.table.lock().commands.iter().filter_map(Weak::upgrade).collect()
    }

    /// Gives the commands, which may take a moment to end.
    pub(crate) fn kill_all(&self) -> Vec<Arc<Job>> {
        let all = self.commands();
        for job in &all {
            job.kill();
        }
        all
    }
}
