//! What stands for `watching` in a build without the journal.

use crate::{Cx, Files, Result};

#[derive(Clone, Default)]
pub(crate) struct Watching {}

impl Cx {
    pub(crate) fn watcher(&self) -> Watching {
        Watching {}
    }

    pub(crate) async fn watched<T>(&self, work: impl Future<Output = T>) -> T {
        work.await
    }
}

impl Watching {
    pub(crate) fn begin(self, _: &Files) -> Result<Watching> {
        Ok(self)
    }

    pub(crate) fn detach(&self) -> Vec<String> {
        Vec::new()
    }

    pub(crate) fn finish_process(&self, _: bool) -> Vec<String> {
        Vec::new()
    }
}
