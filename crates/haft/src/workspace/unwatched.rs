//! What stands in for `watching` in a build without the journal.

use super::{Files, Recorder};
use crate::Result;

#[derive(Clone, Default)]
pub(crate) struct Watching {}

impl Watching {
    pub(crate) fn local(_: &Files, _: &Recorder) -> Result<Watching> {
        Ok(Watching {})
    }

    pub(crate) fn detach(&self) -> Vec<String> {
        Vec::new()
    }

    pub(crate) fn finish(&self) -> Vec<String> {
        Vec::new()
    }

    pub(crate) fn finish_process(&self, _: bool) -> Vec<String> {
        Vec::new()
    }
}
