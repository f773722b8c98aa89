//! A supervisor that is set up ahead of time, since a command is mostly confined as the last one was.

use std::io;

use super::{
    control::{Control, Waiting},
    leftovers::Identity,
    wire::{Enclosure, Step},
};

pub(super) struct Spare {
    enclosure: Enclosure,
    /// What it has mounted. A mount stays with a file when another takes its name.
    sources: Vec<Option<Identity>>,
    waiting: Waiting,
}

impl Spare {
    pub(super) fn start(control: &Control, enclosure: Enclosure) -> io::Result<Spare> {
        let sources = sources(&enclosure);
        Ok(Spare { waiting: control.supervisor(&enclosure)?, enclosure, sources })
    }

    /// Its supervisor, if that is as a new one for `enclosure` would be.
    pub(super) fn take_for(self, enclosure: &Enclosure) -> Option<Waiting> {
        (self.enclosure == *enclosure && self.sources == sources(enclosure)).then_some(self.waiting)
    }
}

fn sources(enclosure: &Enclosure) -> Vec<Option<Identity>> {
    let sources = enclosure.steps.iter().filter_map(|step| match step {
        Step::Bind { source, .. } => Some(Identity::of(source.as_ref())),
        _ => None,
    });
    sources.collect()
}
