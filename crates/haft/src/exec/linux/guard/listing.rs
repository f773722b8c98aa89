//! Leaving names out of a folder's listing, so that `cp -r` and `tar` pass over what they could not
//! open, and so that a folder on the way to the workspace shows nothing else.
//!
//! This is a courtesy and guards nothing: whatever is left out is also refused when it is opened.

use std::{
    ffi::OsStr,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use rustix::{
    fs::{self, FileType, OFlags, SeekFrom},
    io::{self, Errno},
};

use super::{
    Guard,
    layered::Merged,
    notices::{Reply, check},
    open::reopen,
    places::Place,
    resolve::{At, Last, path_of},
};
use crate::exec::{Use, gate::Program};

/// Programs that go through whole folders, and take no settings from what they find there.
const SWEEPERS: &str = "ack ag bsdtar cp cpio diff du egrep fd fdfind fgrep find git grep gtar rg rsync \
    tar ugrep zip 7z";

/// More than any program asks for at once.
const MAX_LISTING: u64 = 1 << 20;

/// Where the length, the kind and the name are in a `linux_dirent64`.
const LENGTH: usize = 16;
const KIND: usize = 18;
const NAME: usize = 19;

/// The mark on a descriptor whose position is one of ours. It does nothing to a folder.
const MERGED: OFlags = OFlags::SYNC;

/// Our positions have this many bits, which any file system can seek to.
const POSITION_BITS: u32 = 40;

impl Guard {
    /// What the waiting program is. It is passing if it has come across `path`, and was not asked for it.
    pub(super) fn program(&self, path: &Path) -> Program {
        let Some(words) = self.sweeper() else { return Program::default() };
        let is_asked_for = |word: &String| names(word, path) && !word.starts_with("--exclude");
        Program {
            is_git: Path::new(&words[0]).ends_with("git"),
            is_passing: !words.iter().any(is_asked_for),
        }
    }

    /// The waiting program's words, if it is one of the [`SWEEPERS`].
    fn sweeper(&self) -> Option<Vec<String>> {
        let words = self.task().process().ok()?.cmdline().ok()?;
        let program = Path::new(words.first()?).file_name()?;
        SWEEPERS.split(' ').any(|name| program == name).then_some(words)
    }

    pub(super) fn list(&self) -> io::Result<Reply> {
        let Ok(folder) = path_of(&self.task().link_to(self.notice.call.arguments[0] as i32)) else {
            return Ok(Reply::GoOn);
        };
        let places = &self.orders.places;
        let folder = places.path_of(&folder).unwrap_or(folder);
        if let Some(merged) = places.merged(&folder) {
            return self.list_merged(merged, &folder);
        }
        match (places.find(&folder), &self.orders.gate) {
            (Some((_, Place::Granted(_))), Some(gate)) if gate.has_hidden_in(&folder) => {
                let Some(words) = self.sweeper() else { return Ok(Reply::GoOn) };
                let is_git = Path::new(&words[0]).ends_with("git");
                self.list_only(&folder, |path, is_folder| {
                    words.iter().any(|word| names(word, path))
                        || !gate.pass_over(path, is_folder, is_git)
                })
            }
            _ if self.orders.belongings.is_none() => Ok(Reply::GoOn),
            (Some((root, Place::Processes)), _) if root == folder => {
                self.list_only(&folder, |path, _| !self.resolver.is_of_a_stranger(path))
            }
            (None | Some((_, Place::Shared)), _) if places.is_fixed(&folder) => {
                self.list_only(&folder, |path, _| places.is_fixed(path) || self.is_own(path))
            }
            _ => Ok(Reply::GoOn),
        }
    }

    /// Lists a folder of the user's together with the layer's. Each name's position is its hash, so
    /// that the listing can go on while its entries are being removed.
    fn list_merged(&self, merged: Merged<'_>, folder: &Path) -> io::Result<Reply> {
        let [fd, address, room, ..] = self.notice.call.arguments;
        let fd = fd as i32;
        let opening = self.task().opening(fd)?;
        let is_ours = OFlags::from_bits_retain(opening.flags as u32).contains(MERGED);
        if !is_ours && (opening.position != 0 || merged.is_as_the_users(folder)) {
            return Ok(Reply::GoOn);
        }
        let found = self.object(&At { folder: fd, path: "".into() }, Last::Keep, Use::Read)?;
        let dots = [".", ".."].map(|name| (name.into(), FileType::Directory));
        let all = merged.list(folder)?.into_iter().chain(dots).map(|(name, kind)| {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&name);
            ((hash >> (u64::BITS - POSITION_BITS)).max(1), name, kind)
        });
        let mut rest = Vec::from_iter(all.filter(|(position, ..)| *position > opening.position));
        rest.sort_by_key(|(position, ..)| *position);

        let mut shown = Vec::new();
        let mut reached = opening.position;
        for (position, name, kind) in &rest {
            let entry = dirent(*position, name, *kind);
            if shown.len() + entry.len() > room as u32 as usize {
                break;
            }
            shown.extend(entry);
            reached = *position;
        }
        if shown.is_empty() && !rest.is_empty() {
            return Err(Errno::INVAL);
        }
        let ours = reopen(&found, OFlags::DIRECTORY | MERGED)?;
        fs::seek(&ours, SeekFrom::Start(reached))?;
        self.notice.replace(fd, ours.as_fd(), opening.flags & libc::O_CLOEXEC != 0)?;
        self.task().write(address, &shown).map(|()| Reply::Value(shown.len() as i64))
    }

    /// Reads on in the folder ourselves, and then gives the command our descriptor in place of its
    /// own, since there is no other way to move its position.
    fn list_only(&self, folder: &Path, shows: impl Fn(&Path, bool) -> bool) -> io::Result<Reply> {
        let [fd, address, room, ..] = self.notice.call.arguments;
        let fd = fd as i32;
        let opening = self.task().opening(fd)?;
        let found = self.object(&At { folder: fd, path: "".into() }, Last::Keep, Use::Read)?;
        let ours = reopen(&found, OFlags::DIRECTORY)?;
        fs::seek(&ours, SeekFrom::Start(opening.position))?;

        let mut buffer = vec![0; u64::from(room as u32).min(MAX_LISTING) as usize];
        let mut shown = Vec::new();
        while shown.is_empty() {
            let mut rest = read_entries(&ours, &mut buffer)?;
            if rest.is_empty() {
                break;
            }
            while !rest.is_empty() {
                let entry;
                (entry, rest) =
                    rest.split_at(u16::from_ne_bytes([rest[LENGTH], rest[LENGTH + 1]]).into());
                let name = OsStr::from_bytes(
                    entry[NAME..].split(|&byte| byte == 0).next().unwrap_or_default(),
                );
                if name == "."
                    || name == ".."
                    || shows(&folder.join(name), entry[KIND] == libc::DT_DIR)
                {
                    shown.extend_from_slice(entry);
                }
            }
        }
        self.notice.replace(fd, ours.as_fd(), opening.flags & libc::O_CLOEXEC != 0)?;
        self.task().write(address, &shown)?;
        Ok(Reply::Value(shown.len() as i64))
    }
}

/// Whether an argument has the file's own name, as `./.env` and `--include=.env` do.
fn names(word: &str, path: &Path) -> bool {
    word.rsplit(['/', '=']).next().is_some_and(|name| path.file_name() == Some(name.as_ref()))
}

/// A `linux_dirent64`. Its position stands in for its inode too.
fn dirent(position: u64, name: &OsStr, kind: FileType) -> Vec<u8> {
    let length = (NAME + name.len() + 1).next_multiple_of(size_of::<u64>());
    let mut entry = position.to_ne_bytes().repeat(2);
    entry.extend((length as u16).to_ne_bytes());
    entry.push((kind.as_raw_mode() >> 12) as u8);
    entry.extend(name.as_bytes());
    entry.resize(length, 0);
    entry
}

fn read_entries<'a>(folder: &OwnedFd, buffer: &'a mut [u8]) -> io::Result<&'a [u8]> {
    // SAFETY: the kernel writes no more than the length of `buffer` there.
    let length = check(unsafe {
        libc::syscall(libc::SYS_getdents64, folder.as_raw_fd(), buffer.as_mut_ptr(), buffer.len())
    })?;
    Ok(&buffer[..length as usize])
}
