//! What stands in for `watching` in a build without the journal.

use std::sync::Arc;

use super::{Aftermath, Files, Oversight, Recorder};
use crate::{
    Result,
    journal::{Asker, Recording},
};

#[derive(Clone, Default)]
pub(crate) struct Watching {}

impl Watching {
    pub(crate) fn local(_: &Files, _: &Recorder, _: Oversight, _: Asker) -> Result<Watching> {
        Ok(Watching {})
    }

    pub(crate) fn recording(&self) -> Option<Arc<Recording>> {
        None
    }

    pub(crate) fn detach(&self) -> Aftermath {
        Aftermath::default()
    }

    pub(crate) fn finish(&self, _: bool) -> Aftermath {
        Aftermath::default()
    }

    pub(crate) fn abandon(&self) {}
}
