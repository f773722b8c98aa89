//! This build has no journal.

// It stands in for `mod.rs`. A change that fails is still rolled back, so the modules that need no
// database are here. The types that do need one have no values, and the rest of the crate compiles
// against them as it is.

#![allow(dead_code, reason = "much of the plain data is only there to be stored")]

mod header;
mod number;
mod restore;
mod roll_back;
mod state;
mod storage;
mod summary;

use std::{path::Path, sync::Arc};

use blake3::Hash;

pub(crate) use self::{
    header::{CallEnd, CallHeader, CallKey, Parked},
    restore::Restorer,
    roll_back::roll_back,
    state::{Change, Omission, State, net},
    storage::Setup,
    summary::{omissions, summarize},
};
pub use self::{
    storage::Storage,
    summary::{ChangeKind, FileChange},
};
use crate::{Result, policy::Ask, store::Metadata};

pub(crate) enum Journal {}

pub(crate) struct BlobWriter<'a>(&'a Journal);

pub(crate) struct Intent<'a>(&'a Journal);

#[rustfmt::skip]
impl Journal {
    pub(crate) fn open(_: Setup<'_>) -> Option<Arc<Journal>> { None }
    pub(crate) fn is_durable(&self) -> bool { match *self {} }
    pub(crate) fn is_shared(&self) -> bool { match *self {} }
    pub(crate) fn is_behind(&self) -> bool { match *self {} }
    pub(crate) fn recover(&self) -> Result<()> { match *self {} }
    pub(crate) fn record(&self, _: CallHeader, _: CallEnd) { match *self {} }
    pub(crate) fn flush(&self) { match *self {} }
    pub(crate) fn park(&self, _: &Ask, _: &[Ask]) -> Result<Parked> { match *self {} }
    pub(crate) fn mark_undone(&self, _: &CallHeader, _: &[CallKey]) -> Result<()> { match *self {} }
    pub(crate) fn blobs(&self) -> BlobWriter<'_> { match *self {} }
    pub(crate) fn content(&self, _: &State) -> Result<Vec<u8>> { match *self {} }
    fn has(&self, _: &Hash) -> Result<bool> { match *self {} }
    fn load(&self, _: &Hash) -> Result<Vec<u8>> { match *self {} }
}

#[rustfmt::skip]
impl BlobWriter<'_> {
    pub(crate) fn keep(&mut self, _: Hash, _: Arc<Vec<u8>>) -> Result<bool> { match *self.0 {} }
    pub(crate) fn keep_file(&mut self, _: &Path, _: &Metadata) -> Result<State> { match *self.0 {} }
    pub(crate) fn keep_displaced(&mut self, _: &[Change]) -> Result<()> { match *self.0 {} }
}

#[rustfmt::skip]
impl<'a> Intent<'a> {
    pub(crate) fn write(blobs: BlobWriter<'a>, _: &CallHeader, _: Vec<Change>) -> Result<Self> { match *blobs.0 {} }
    pub(crate) fn commit(&self, _: &[CallKey]) -> Result<()> { match *self.0 {} }
    pub(crate) fn abort(&self, _: &[Change]) -> Result<()> { match *self.0 {} }
}
