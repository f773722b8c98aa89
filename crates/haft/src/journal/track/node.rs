//! What a snapshot knows of each path.

use std::{ffi::OsString, path::PathBuf, sync::Arc};

use blake3::Hash;

use super::repo::Repo;
use crate::{
    git::{Ignores, objects::ObjectId},
    journal::Omission,
    store::Stamp,
};

#[derive(Default)]
pub(super) struct Folder {
    /// By name.
    pub(super) nodes: Vec<(OsString, Node)>,
    /// What it got from above, what it passes down, and the files that made the difference. A
    /// folder that could never be listed has none.
    pub(super) contexts: Option<(Context, Context, Vec<Stamp>)>,
    /// The bytes of its files that are in the journal.
    pub(super) saved: u64,
}

#[derive(Clone)]
pub(super) struct Node {
    pub(super) stamp: Stamp,
    /// Whether the file could change again and keep that stamp.
    pub(super) is_fresh: bool,
    pub(super) body: Body,
}

#[derive(Clone)]
pub(super) enum Body {
    /// In an ignored folder, only what git tracks counts.
    Folder {
        is_ignored: bool,
    },
    Link(OsString),
    /// A file that has yet to become one of the next four.
    Unread,
    Saved(Hash),
    InGit(Arc<Repo>, ObjectId),
    /// There was no room to save it.
    Hashed(Hash),
    Omitted(Omission),
}

/// A path whose node may have changed, with the one that it had.
pub(super) type Replaced = (PathBuf, Option<Node>);

/// What the folders above one, and its own special files, say about the paths in it.
#[derive(Clone)]
pub(super) struct Context {
    pub(super) ignores: Arc<Ignores>,
    pub(super) repo: Option<Arc<Repo>>,
    /// Whether git may store a file as something other than it is, but of the same size.
    pub(super) is_filtered: bool,
    pub(super) is_ignored: bool,
}
