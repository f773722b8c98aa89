//! The `files` group.
//!
//! `find`, `copy`, `move` and `delete` use only the public API, and import it as `haft`. The tests
//! build the same files outside this crate, which proves that anyone's tool can do what they do.

mod changing;
mod delete;
mod documents;
mod edit;
mod editor;
mod find;
mod grep;
mod ls;
mod notebook;
mod patch;
mod read;
mod text;
mod transfer;
mod write;

use self::changing::Changing;
use crate::{SharedTool, Spec};

/// The `files` group.
pub fn files() -> Vec<SharedTool> {
    vec![read(), ls(), find(), grep(), edit(), patch(), write(), copy(), move_path(), delete()]
}

/// `read`: lines of a text file or a document, or an image.
pub fn read() -> SharedTool {
    read::Read.into()
}

/// `ls`: what is in a folder.
pub fn ls() -> SharedTool {
    ls::Ls.into()
}

/// `find`: files by name.
pub fn find() -> SharedTool {
    find::Find.into()
}

/// `grep`: files by content.
pub fn grep() -> SharedTool {
    grep::Grep.into()
}

/// `edit`: replaces text or lines in one file.
pub fn edit() -> SharedTool {
    Changing::<edit::Edit>::tool()
}

/// `patch`: many edits to many files, all or none.
pub fn patch() -> SharedTool {
    Changing::<patch::Patch>::tool()
}

/// `write`: creates, replaces or extends a file.
pub fn write() -> SharedTool {
    Changing::<write::Write>::tool()
}

/// `copy`: copies a file or a folder.
pub fn copy() -> SharedTool {
    Changing::<transfer::Copy>::tool()
}

/// `move`: moves or renames a file or a folder.
pub fn move_path() -> SharedTool {
    Changing::<transfer::Move>::tool()
}

/// `delete`: deletes a file or a folder.
pub fn delete() -> SharedTool {
    Changing::<delete::Delete>::tool()
}

fn spec<Args: schemars::JsonSchema>(name: &str, description: &str) -> Spec {
    Spec::new::<Args>(name, description).with_category("files")
}

fn reading_spec<Args: schemars::JsonSchema>(name: &str, description: &str) -> Spec {
    spec::<Args>(name, description).with_read_only(true).with_idempotent(true)
}

/// For a folder argument, to a model, the empty string means the same as none.
fn folder_or_cwd(path: Option<&str>) -> &str {
    path.filter(|path| !path.is_empty()).unwrap_or(".")
}
