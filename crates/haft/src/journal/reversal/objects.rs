//! Whether a repository would have the objects that its refs and its index point at.
//!
//! Git cannot be asked, since the answer is about files that have not been restored yet, and that
//! may be in any store.

use std::{
    collections::BTreeSet,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use bstr::ByteSlice;
use gix_hash::ObjectId;

use crate::{
    Result,
    git::index,
    journal::{State, git_files, outlook::Outlook},
};

pub(super) type Ids = BTreeSet<ObjectId>;

/// How a pack's index begins, in the version that git has written since 1.5.2.
const SIGNATURE: &[u8] = b"\xfftOc\0\0\0\x02";

/// After that come 256 counts: for each byte, how many ids begin with it or with a lower one.
const HEADER: usize = SIGNATURE.len() + 256 * 4;

/// The objects that a ref, a log, a list or the index at `path` points at.
pub(super) fn named_in(path: &Path, content: &[u8]) -> Ids {
    if git_files::is_index(path) {
        return Ids::from_iter(index::staged_objects(content));
    }
    // A line of a log begins with the old value and the new one.
    let words = content.lines().flat_map(|line| line.split_str(" ").take(2));
    words.filter_map(|word| ObjectId::from_hex(word).ok()).filter(|id| !id.is_null()).collect()
}

/// Those of `ids` that would not be in the folder `objects`.
pub(super) fn missing(outlook: &Outlook<'_>, objects: &Path, mut ids: Ids) -> Result<Ids> {
    let packs = objects.join("pack");
    for name in outlook.list(&packs) {
        let path = packs.join(name);
        if path.extension().is_some_and(|it| it == "idx") && !ids.is_empty() {
            remove_packed(outlook.open(&path)?, &mut ids)?;
        }
    }
    let mut missing = Ids::new();
    for id in ids {
        let hex = id.to_string();
        if outlook.glance(&objects.join(&hex[..2]).join(&hex[2..]))? == State::Absent {
            missing.insert(id);
        }
    }
    Ok(missing)
}

/// Takes out of `ids` those that a pack's index lists. It reads only the parts that could list one.
fn remove_packed(mut index: impl Read + Seek, ids: &mut Ids) -> io::Result<()> {
    let mut header = [0; HEADER];
    index.read_exact(&mut header)?;
    let counts = header.strip_prefix(SIGNATURE).ok_or(io::ErrorKind::InvalidData)?.as_chunks().0;
    let up_to = |byte: u8| u64::from(u32::from_be_bytes(counts[usize::from(byte)]));

    let parts = BTreeSet::from_iter(ids.iter().map(|id| (id.first_byte(), id.as_bytes().len())));
    for (byte, length) in parts {
        let start = byte.checked_sub(1).map_or(0, up_to);
        index.seek(SeekFrom::Start(HEADER as u64 + start * length as u64))?;
        let size = up_to(byte).saturating_sub(start) * length as u64;
        let mut part = Vec::new();
        index.by_ref().take(size.min(git_files::MAX_LIST as u64)).read_to_end(&mut part)?;
        for id in part.chunks_exact(length) {
            ids.remove(&ObjectId::from_bytes_or_panic(id));
        }
    }
    Ok(())
}
