//! Searching a workspace: [`find`](find()) by name, and [`grep`](grep()) by content.
//!
//! Each is a [visitor](visitor::Visitor) of a parallel [walk](walk::walk), which works on any
//! store. Once a local folder has proved slow to walk, the [`Index`] spares most of that work.

mod documents;
mod find;
mod format;
mod glob;
mod glob_hints;
pub(crate) mod grep;
mod index;
mod links;
mod loose_glob;
pub(crate) mod skipped;
mod sort_key;
pub(crate) mod text;
mod visitor;
mod walk;

pub use self::find::{Find, Found};
pub(crate) use self::{
    find::find,
    grep::{Grep, grep},
    index::Index,
};
