//! The index: which files git tracks, and how each looked when git last read it.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use bstr::ByteSlice;
use gix_index::{Entry, State, decode, entry::Flags};

use super::{
    cache::SourceFiles,
    dir::GitDir,
    file::{self, unreadable},
    process::{TIMEOUT, git_command, run},
};
use crate::{Result, call::path::below};

/// An index of ten million files is smaller than this.
const MAX_BYTES: u64 = 2 << 30;

pub(crate) struct Index {
    /// The root of the checkout.
    root: PathBuf,
    state: State,
}

impl Index {
    pub(super) fn read(
        root: &Path,
        git_dir: &GitDir,
        format: gix_hash::Kind,
        sources: &mut SourceFiles,
    ) -> Result<Index> {
        let path = git_dir.own.join("index");
        sources.add(&path);
        let state = decode(&path, format).map_err(|error| unreadable(&path, error))?;
        Ok(Index { root: root.to_owned(), state })
    }

    /// Whether git tracks the file at `path`, or any below that folder.
    pub(crate) fn tracks(&self, path: &Path) -> Result<bool> {
        let Some(relative) = below(&self.root, path) else { return Ok(false) };
        let name = relative.as_os_str().as_bytes().as_bstr();
        if self.state.entry_range(name).is_some() || !self.entries_in(path).is_empty() {
            return Ok(true);
        }
        // A sparse index has one entry for a whole folder, and only git can look into that.
        let is_collapsed = |folder: &Path| {
            let name = [folder.as_os_str().as_bytes(), b"/"].concat();
            self.state.entry_range(name.as_bstr()).is_some()
        };
        if !self.state.is_sparse() || !relative.ancestors().any(is_collapsed) {
            return Ok(false);
        }
        let mut command = git_command(&self.root, &["--literal-pathspecs", "ls-files", "--"]);
        command.arg(relative);
        Ok(!run(command, Vec::new(), TIMEOUT)?.is_empty())
    }

    /// The entries below a folder, by path.
    pub(crate) fn entries_in(&self, folder: &Path) -> &[Entry] {
        match below(&self.root, folder).map(|name| name.as_os_str().as_bytes()) {
            None => &[],
            Some([]) => self.state.entries(),
            Some(name) => {
                let prefix = [name, b"/"].concat();
                self.state.prefixed_entries(prefix.as_bstr()).unwrap_or_default()
            }
        }
    }

    /// The path of an entry, from the root of the checkout.
    pub(crate) fn name(&self, entry: &Entry) -> &[u8] {
        entry.path(&self.state)
    }
}

/// A digest of what is staged in the index that has these bytes, or `None` if they are no index.
/// It stays the same when git only brings the times of the files up to date, as `git status` does.
pub(crate) fn staged_digest(bytes: &[u8]) -> Option<blake3::Hash> {
    let state = parse_either(bytes)?;
    let lasting =
        Flags::STAGE_MASK | Flags::ASSUME_VALID | Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE;
    let mut digest = blake3::Hasher::new();
    for entry in state.entries() {
        digest.update(entry.id.as_bytes());
        digest.update(&entry.mode.bits().to_le_bytes());
        digest.update(&(entry.flags & lasting).bits().to_le_bytes());
        digest.update(entry.path(&state)).update(b"\0");
    }
    // Half of a split index says nothing by itself.
    state.link().is_none().then(|| digest.finalize())
}

/// The objects that the index with these bytes needs its repository to have.
#[allow(dead_code, reason = "for the journal")]
pub(crate) fn staged_objects(bytes: &[u8]) -> Vec<gix_hash::ObjectId> {
    let is_needed = |entry: &&Entry| {
        !entry.flags.intersects(Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE)
            && !entry.mode.is_submodule()
    };
    let state = parse_either(bytes);
    state.iter().flat_map(State::entries).filter(is_needed).map(|entry| entry.id).collect()
}

fn parse_either(bytes: &[u8]) -> Option<State> {
    parse(bytes, gix_hash::Kind::Sha1).or_else(|_| parse(bytes, gix_hash::Kind::Sha256)).ok()
}

fn options() -> decode::Options {
    decode::Options { alloc_limit_bytes: Some(MAX_BYTES as usize), ..Default::default() }
}

fn parse(bytes: &[u8], format: gix_hash::Kind) -> Result<State, Box<dyn std::error::Error>> {
    let parse = || State::from_bytes(bytes, SystemTime::now().into(), format, options());
    let (state, _) = std::panic::catch_unwind(parse).map_err(|_| "it is damaged")??;
    Ok(state)
}

/// gix would map the file into memory, where a command that cuts it short could crash us.
fn decode(path: &Path, format: gix_hash::Kind) -> Result<State, Box<dyn std::error::Error>> {
    let Some(bytes) = file::read(path, MAX_BYTES)? else { return Ok(State::new(format)) };
    let state = parse(&bytes, format)?;
    let Some(link) = state.link() else { return Ok(state) };

    // A split index is joined only from files, so gix gets copies of the two halves.
    let shared = format!("sharedindex.{}", link.shared_index_checksum);
    let shared_bytes = file::read(&path.with_file_name(&shared), MAX_BYTES)?;
    let shared_bytes = shared_bytes.ok_or("its shared part is missing")?;
    // gix would follow a part that names itself until the stack overflows.
    if parse(&shared_bytes, format)?.link().is_some() {
        return Err("its shared part is split too".into());
    }
    let copies = tempfile::tempdir()?;
    fs::write(copies.path().join(shared), shared_bytes)?;
    fs::write(copies.path().join("index"), &bytes)?;
    Ok(gix_index::File::at(copies.path().join("index"), format, true, options())?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_index_that_leads_to_itself_is_an_error() {
        // No entries, and a link to the part whose checksum is its own.
        let bytes = [b"DIRC\0\0\0\x02\0\0\0\0link\0\0\0\x14".as_slice(), &[1u8; 40][..]].concat();
        let folder = tempfile::tempdir().unwrap();
        let index = folder.path().join("index");
        fs::write(&index, &bytes).unwrap();
        fs::write(folder.path().join(format!("sharedindex.{}", "01".repeat(20))), &bytes).unwrap();
        let error = decode(&index, gix_hash::Kind::Sha1).map(drop).unwrap_err();
        assert_eq!(error.to_string(), "its shared part is split too");
    }
}
