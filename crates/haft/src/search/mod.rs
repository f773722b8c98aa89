//! Searching a workspace: [`find`](find()) by name, and [`grep`](grep()) by content.
//!
//! Each is a [visitor](visitor::Visitor) of a parallel [walk](walk::walk), which works on any
//! store. Once a local folder has proved slow to walk, the [`Index`] spares most of that work.

mod find;
mod glob;
mod grep;
mod index;
mod skipped;
mod sort_key;
mod text;
mod visitor;
mod walk;

pub use self::find::{Find, Found};
pub(crate) use self::{
    find::find,
    grep::{Grep, OutputMode, grep},
    index::Index,
    skipped::Skipped,
    text::{ENCODING_HINT, encoding_named, terminator},
};
