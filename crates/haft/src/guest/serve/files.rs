//! Working on the guest's files.

use std::{
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use crate::{
    ErrorKind, Result,
    guest::{
        connection::{Channel, WirePath, chunks},
        wire::{CHUNK, Described, FileWork},
    },
    store::{Kind, LocalStore, Metadata, Put, Reader, Stamp, Store},
};

/// The bits of a mode that say it is a folder's.
const FOLDER_TYPE: u32 = 0o040_000;

pub(super) fn work(
    store: &LocalStore,
    path: &Path,
    work: FileWork,
    bytes: &[u8],
    host: &Channel,
) -> Result<()> {
    match work {
        FileWork::Stat => host.answer(Ok(store.stat(path)?.as_ref().map(describe))),
        FileWork::List => host.answer(list(store, path)),
        FileWork::Open => {
            let mut file = store.open(path)?;
            let first = chunk(&mut file, 0)?;
            host.answer_with(Ok((describe(file.metadata()), first)));
            while let Ok((offset, _)) = host.receive() {
                host.answer_with(chunk(&mut file, offset).map(|chunk| ((), chunk)));
            }
        }
        FileWork::Write { size, expect, mode, durable } => {
            let content = &mut content_from(host);
            let put = Put::new(content, size, expect.into()).with_mode(mode).durable(durable);
            host.answer(store.write(path, put));
        }
        FileWork::Append => host.answer(store.append(path, bytes)),
        FileWork::Remove(expect) => host.answer(store.remove(path, &expect.into())),
        FileWork::MakeDir => host.answer(store.make_dir(path)),
        FileWork::MakeLink(target) => host.answer(store.make_link(path, &target.into_path())),
        FileWork::SetMode(mode) => host.answer(store.set_mode(path, mode)),
        FileWork::Rename(to, expect) => {
            host.answer(store.rename(path, &to.into_path(), &expect.into()));
        }
    }
    Ok(())
}

fn list(store: &LocalStore, folder: &Path) -> Result<Vec<(WirePath, Stamp)>> {
    let entries = store.list(folder)?;
    let stamp_of = store.stamper(folder)?;
    let mut stamped = Vec::with_capacity(entries.len());
    for entry in entries {
        let stamp = match stamp_of(entry.name()) {
            Ok(stamp) => stamp,
            // It has just gone.
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            // It may be a broken mount. Of a folder, the host takes only that it is one.
            Err(_) if entry.kind() == Kind::Folder => {
                Stamp { mode: FOLDER_TYPE, ..Stamp::default() }
            }
            Err(error) => return Err(error),
        };
        stamped.push((WirePath::of(entry.name()), stamp));
    }
    Ok(stamped)
}

fn describe(found: &Metadata) -> Described {
    (found.stamp.unwrap_or_default(), found.target().map(WirePath::of))
}

fn chunk(file: &mut Reader, offset: u64) -> Result<Vec<u8>> {
    let mut chunk = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(CHUNK as u64).read_to_end(&mut chunk)?;
    Ok(chunk)
}

/// The content of a file that the host is writing. It has an end only if the host says so.
fn content_from(host: &Channel) -> impl Read {
    let mut was_last = None;
    chunks(move || {
        match was_last {
            Some(true) => return Ok(Vec::new()),
            Some(false) => host.answer(Ok(())),
            None => {}
        }
        let (is_last, chunk): (Option<bool>, _) = host.receive()?;
        was_last = Some(is_last.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?);
        Ok(chunk)
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_folder_that_cannot_be_entered_does_not_pass_for_an_empty_one() {
        let root = tempfile::tempdir().unwrap();
        let store = LocalStore::open(root.path()).unwrap();
        let closed = Path::new("closed");
        store.make_dir(closed).unwrap();
        fs::write(root.path().join("closed/file"), "").unwrap();

        store.set_mode(closed, 0o400).unwrap();
        // It is an error for anyone but root.
        let listed = list(&store, closed);
        store.set_mode(closed, 0o700).unwrap();
        assert!(!listed.is_ok_and(|names| names.is_empty()));
        assert_eq!(list(&store, closed).unwrap().len(), 1);
    }
}
