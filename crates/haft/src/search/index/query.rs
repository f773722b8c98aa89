//! What a search asks of the index.

use std::{path::Path, sync::Arc};

use super::prefilter::Prefilter;
use crate::Cancel;

/// Where a walk goes, and what for.
pub(crate) struct Query<'a> {
    pub(crate) root: &'a Path,
    pub(crate) use_ignores: bool,
    /// Files that are known not to meet it may be passed over. A search by name has none.
    pub(crate) prefilter: Option<&'a Prefilter>,
    pub(crate) visibility: &'a Visibility,
    pub(crate) cancel: &'a Cancel,
}

/// Whose search it is, as far as that decides which paths are shown.
#[derive(Clone)]
pub(crate) struct Visibility {
    /// The same for any two callers for whom `is_readable` gives the same answers.
    pub(crate) policy_key: u64,
    pub(crate) is_readable: Arc<IsReadable>,
}

/// Whether a path, which may be a folder, is sure to be shown for as long as the key stays the same.
type IsReadable = dyn Fn(&Path, bool) -> bool + Send + Sync;
