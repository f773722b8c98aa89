//! Finding which file a waiting thread means, as it sees the disk.
//!
//! The answer is a handle together with the real path that led to it. Rules are applied to the path
//! and the operation to the handle, so nothing that the command does in between can part the two.
//! The workspace has the same path inside the sandbox as outside.

use std::{
    ffi::{OsStr, OsString},
    os::{
        fd::{AsFd, OwnedFd},
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use rustix::{
    fs::{self, AtFlags, FileType, Mode, OFlags, ResolveFlags, Stat},
    io::{self, Errno},
};

use super::{
    layered::Merged,
    places::Places,
    task::{Task, closed},
};
use crate::{
    call::path::{normalize, own_link, parent},
    exec::linux::{
        family::is_descendant,
        layers::{self, copy_up, folder_in},
    },
};

/// How many links one path may lead through.
pub(super) const MAX_LINKS: usize = 40;

const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// What the kernel adds to the path of a file that no longer has that name.
const DELETED: &[u8] = b" (deleted)";

/// A path as a call takes it. If it is empty, the call is about the descriptor itself.
#[derive(Clone)]
pub(super) struct At {
    pub(super) folder: i32,
    pub(super) path: PathBuf,
}

/// What to do if the last name in a path is a link.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Last {
    Follow,
    Keep,
}

impl Last {
    pub(super) fn follow_if(yes: bool) -> Last {
        if yes { Last::Follow } else { Last::Keep }
    }
}

/// Something that exists.
pub(super) struct Object {
    /// It is `None` for a pipe, a socket or a file in memory, which only their holders can reach.
    pub(super) path: Option<PathBuf>,
    pub(super) handle: OwnedFd,
    pub(super) stat: Stat,
}

impl Object {
    fn new(path: Option<PathBuf>, handle: OwnedFd) -> io::Result<Object> {
        Ok(Object { path, stat: fs::fstat(&handle)?, handle })
    }

    pub(super) fn kind(&self) -> FileType {
        FileType::from_raw_mode(self.stat.st_mode)
    }

    /// A path by which we can name this very file.
    pub(super) fn link(&self) -> String {
        own_link(&self.handle)
    }
}

/// A name in a folder, which need not be taken.
pub(super) struct Entry {
    pub(super) path: PathBuf,
    /// Where we lay a layer, it is the layer's.
    pub(super) folder: OwnedFd,
    /// As it was given, so with any slash after it.
    pub(super) name: OsString,
    places: Arc<Places>,
}

impl Entry {
    /// Whether the name is `.` or `..`.
    pub(super) fn is_dots(&self) -> bool {
        Path::new(&self.name).file_name().is_none()
    }

    pub(super) fn merged(&self) -> Option<Merged<'_>> {
        self.places.merged(&self.path).filter(|_| !self.is_dots())
    }

    pub(super) fn stat(&self) -> io::Result<Stat> {
        if let Some(merged) = self.merged() {
            return fs::fstat(in_layers(&self.places, merged, &self.path)?);
        }
        let name = self.path.file_name().unwrap_or(".".as_ref());
        fs::statat(&self.folder, name, AtFlags::SYMLINK_NOFOLLOW)
    }

    /// Puts something there by `make`.
    pub(super) fn fill<T>(&self, make: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        match self.merged() {
            Some(merged) => merged.fill(&self.folder, &self.path, make),
            None => make(),
        }
    }

    /// Whether its folder is still where it was found.
    pub(super) fn is_in_place(&self) -> bool {
        let now = path_of(&own_link(&self.folder)).map(|it| self.places.path_of(&it).unwrap_or(it));
        now.is_ok_and(|now| Some(&*now) == self.path.parent())
    }
}

/// Resolves paths for one command, all of whose processes have the same root.
pub(super) struct Resolver {
    root: OwnedFd,
    /// The supervisor, if `/proc` shows processes other than its descendants.
    supervisor: Option<i32>,
    places: Arc<Places>,
}

impl Resolver {
    pub(super) fn new(
        task: Task,
        supervisor: Option<i32>,
        places: Arc<Places>,
    ) -> io::Result<Resolver> {
        let root = fs::open(format!("/proc/{}/root", task.0), HANDLE, Mode::empty())?;
        Ok(Resolver { root, supervisor, places })
    }

    /// The absolute path that `at` spells, links and all.
    pub(super) fn spelling(task: Task, at: &At) -> io::Result<PathBuf> {
        if at.path.is_absolute() {
            return Ok(at.path.clone());
        }
        let folder = path_of(&task.link_to(at.folder)).map_err(closed)?;
        if folder.is_absolute() { Ok(folder.join(&at.path)) } else { Err(Errno::NOTDIR) }
    }

    pub(super) fn object(&self, task: Task, at: &At, last: Last) -> io::Result<Object> {
        if at.path.as_os_str().is_empty() {
            return self.held(task.handle(at.folder)?);
        }
        self.find(task, &Resolver::spelling(task, at)?, last)
    }

    /// What an absolute path leads to.
    pub(super) fn find(&self, task: Task, whole: &Path, last: Last) -> io::Result<Object> {
        let known = self.out_of_layers(whole);
        let whole = known.as_deref().unwrap_or(whole);
        // Most paths hold no link, and one call shows that.
        match self.find_plain(whole, last) {
            Err(errno @ (Errno::NOENT | Errno::NOTDIR | Errno::ACCESS)) => return Err(errno),
            Err(_) if self.places.has_layers() => return self.walk(task, whole, last),
            Err(_) => {}
            found => return found,
        }
        // The kernel can follow any link but those in `/proc`, where `self` would be us.
        match self.without_layers(whole, last).and_then(|handle| self.held(handle)) {
            Ok(found) if found.path.as_ref().is_some_and(|it| !it.starts_with("/proc")) => {
                Ok(found)
            }
            _ => self.walk(task, whole, last),
        }
    }

    /// The usual spelling of a path that leads into one of our layers, as a working directory's can.
    fn out_of_layers(&self, place: &Path) -> Option<PathBuf> {
        self.places.has_layers().then(|| self.places.respell(place))?
    }

    /// Like [`find`](Resolver::find), but it fails with `ELOOP` unless the path is as real as it looks.
    fn find_plain(&self, whole: &Path, last: Last) -> io::Result<Object> {
        let path = normalize(whole);
        if self.places.has_layers() && whole.iter().any(|name| name == "..") {
            return Err(Errno::LOOP);
        }
        let Some(merged) = self.places.merged(&path) else {
            let handle = self.open(whole, last, ResolveFlags::NO_SYMLINKS)?;
            return self.at(path, handle);
        };
        let handle = in_layers(&self.places, merged, &path)?;
        let found = Object::new(Some(path), handle)?;
        let is_plain = match found.kind() {
            FileType::Directory => true,
            kind => !names_a_folder(whole) && (!kind.is_symlink() || last == Last::Keep),
        };
        if is_plain { Ok(found) } else { Err(Errno::LOOP) }
    }

    /// What the kernel takes an absolute path for.
    pub(super) fn without_layers(&self, whole: &Path, last: Last) -> io::Result<OwnedFd> {
        self.open(whole, last, ResolveFlags::NO_MAGICLINKS)
    }

    fn open(&self, whole: &Path, last: Last, resolve: ResolveFlags) -> io::Result<OwnedFd> {
        let flags = if last == Last::Keep { HANDLE | OFlags::NOFOLLOW } else { HANDLE };
        fs::openat2(&self.root, whole, flags, Mode::empty(), ResolveFlags::IN_ROOT | resolve)
    }

    /// What is really at `place`, by the path that commands have for it.
    fn at(&self, place: PathBuf, handle: OwnedFd) -> io::Result<Object> {
        Object::new(Some(self.places.path_of(&place).unwrap_or(place)), handle)
    }

    /// Gives what can be changed in place of `found`, if that is the user's file under our layer.
    pub(super) fn own_copy(&self, found: Object, keeps_content: bool) -> io::Result<Object> {
        let Some(path) = found.path.as_deref() else { return Ok(found) };
        let Some(Merged { layer, .. }) = self.places.merged(path) else { return Ok(found) };
        if layer.path_of(&path_of(&found.link())?).is_some() {
            return Ok(found);
        }
        copy_up(layer, path, keeps_content)?;
        let handle = layers::handle(&layer.place_of(path))?;
        Object::new(found.path, handle)
    }

    /// The last name of an absolute path, and the folder that the rest leads to.
    pub(super) fn entry(&self, task: Task, whole: &Path) -> io::Result<Entry> {
        let bytes = whole.as_os_str().as_bytes();
        let end = bytes.iter().rposition(|&byte| byte != b'/').map_or(0, |at| at + 1);
        let start = bytes[..end].iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1);
        let (folder, name) = if end == 0 { (bytes, &b"."[..]) } else { bytes.split_at(start) };
        let name = OsStr::from_bytes(name).to_owned();
        let folder = self.find(task, OsStr::from_bytes(folder).as_ref(), Last::Follow)?;
        let above = folder.path.ok_or(Errno::NOTDIR)?;
        let path = normalize(&above.join(&name));
        let mut entry = Entry { path, folder: folder.handle, name, places: self.places.clone() };
        if let Some(merged) = self.places.merged(&above) {
            entry.folder = match entry.merged() {
                Some(_) => folder_in(merged.layer, &above)?,
                None => self.open(&above, Last::Keep, ResolveFlags::NO_SYMLINKS)?,
            };
        }
        Ok(entry)
    }

    /// Finds out where a handle is.
    fn held(&self, handle: OwnedFd) -> io::Result<Object> {
        let path = path_of(&own_link(&handle))?;
        let bytes = path.as_os_str().as_bytes();
        if !path.is_absolute() || bytes.starts_with(b"/memfd:") {
            return Object::new(None, handle);
        }
        let is_really_so_named = || {
            let strictly = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
            let found = fs::openat2(&self.root, &path, HANDLE, Mode::empty(), strictly);
            let inode = |file: &OwnedFd| fs::fstat(file).map(|stat| (stat.st_dev, stat.st_ino));
            found.is_ok_and(|found| inode(&found) == inode(&handle))
        };
        let former = bytes.strip_suffix(DELETED).filter(|_| !is_really_so_named());
        let path = former.map_or_else(|| path.clone(), |former| OsStr::from_bytes(former).into());
        self.at(path, handle)
    }

    /// Whether a real path is about a process that is none of the command's business.
    pub(super) fn is_of_a_stranger(&self, path: &Path) -> bool {
        let process = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next());
        let process = process.and_then(|name| name.to_str()?.parse().ok());
        self.supervisor.zip(process).is_some_and(|(top, process)| !is_descendant(process, top))
    }

    /// Follows the links in an absolute path, one name at a time.
    fn walk(&self, task: Task, whole: &Path, last: Last) -> io::Result<Object> {
        let is_folder = names_a_folder(whole);
        let mut waiting = names(whole);
        let mut path = PathBuf::from("/");
        // One for each name in `path`. The kernel's `..` could lead elsewhere after a rename.
        let mut handles: Vec<OwnedFd> = Vec::new();
        let mut links = 0;
        while let Some(name) = waiting.pop() {
            if name == ".." {
                path.pop();
                handles.pop();
                continue;
            }
            let folder = handles.last().unwrap_or(&self.root);
            let follows = !waiting.is_empty() || last == Last::Follow || is_folder;
            let is_self = path == Path::new("/proc") && (name == "self" || name == "thread-self");
            let next = path.join(&name);
            let handle = self.step(folder, &next)?;
            let target = match fs::readlinkat(&handle, "", Vec::new()) {
                _ if is_self && follows => self.own_folder(task, name == "thread-self")?,
                Ok(target) if follows => OsString::from_vec(target.into_bytes()).into(),
                _ if self.is_of_a_stranger(&next) => return Err(Errno::NOENT),
                _ => {
                    handles.push(handle);
                    path = next;
                    continue;
                }
            };
            // A process's links lead to what it holds, whatever they say.
            if waiting.is_empty() && path.parent().is_some_and(|it| it.starts_with("/proc")) {
                return self.held(fs::openat(folder, &name, HANDLE, Mode::empty())?);
            }
            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::LOOP);
            }
            if target.is_absolute() {
                path = "/".into();
                handles.clear();
            }
            waiting.extend(names(&self.out_of_layers(&target).unwrap_or(target)));
        }
        let handle = handles.pop().map_or_else(|| io::fcntl_dupfd_cloexec(&self.root, 0), Ok)?;
        let found = self.at(path, handle)?;
        if is_folder && !found.kind().is_dir() { Err(Errno::NOTDIR) } else { Ok(found) }
    }

    /// A handle on the entry of `folder` that is at `path`.
    fn step(&self, folder: &OwnedFd, path: &Path) -> io::Result<OwnedFd> {
        match self.places.merged(path) {
            Some(merged) => in_layers(&self.places, merged, path),
            None if parent(path).is_some_and(|above| self.places.merged(above).is_some()) => {
                self.open(path, Last::Keep, ResolveFlags::NO_SYMLINKS)
            }
            None => {
                let name = path.file_name().ok_or(Errno::INVAL)?;
                fs::openat(folder, name, HANDLE | OFlags::NOFOLLOW, Mode::empty())
            }
        }
    }

    /// What `/proc/self` or `/proc/thread-self` says to a thread.
    fn own_folder(&self, task: Task, is_threads: bool) -> io::Result<PathBuf> {
        let status = task.status()?;
        let seen = |ours: i32, nested: Option<Vec<i32>>| match self.supervisor {
            Some(_) => ours,
            None => nested.and_then(|numbers| numbers.last().copied()).unwrap_or(ours),
        };
        let process = seen(status.tgid, status.nstgid);
        let thread = seen(status.pid, status.nspid);
        Ok(if is_threads { format!("{process}/task/{thread}") } else { process.to_string() }.into())
    }
}

/// A folder in a store that is not shown is still there, if it leads to something that was granted.
fn in_layers(places: &Places, merged: Merged<'_>, path: &Path) -> io::Result<OwnedFd> {
    match merged.handle(path) {
        Err(Errno::NOENT) if places.is_on_the_way(path) => layers::handle(path),
        found => found,
    }
}

fn names_a_folder(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    bytes.ends_with(b"/") || bytes.ends_with(b"/.")
}

/// The names in `path`, last first.
fn names(path: &Path) -> Vec<OsString> {
    let counts = |part: &Component<'_>| matches!(part, Component::Normal(_) | Component::ParentDir);
    path.components().rev().filter(counts).map(|part| part.as_os_str().to_owned()).collect()
}

/// Where a link in `/proc` says that it leads.
pub(super) fn path_of(link: &str) -> io::Result<PathBuf> {
    match read_link(link) {
        Err(Errno::NAMETOOLONG) => {
            let folder = fs::open(link, HANDLE | OFlags::DIRECTORY, Mode::empty());
            long_path_of(folder.map_err(|_| Errno::NAMETOOLONG)?)
        }
        path => path,
    }
}

fn read_link(link: &str) -> io::Result<PathBuf> {
    Ok(OsString::from_vec(fs::readlink(link, Vec::new())?.into_bytes()).into())
}

/// The kernel gives no path of over 4,096 bytes, so this climbs until it will.
fn long_path_of(mut folder: OwnedFd) -> io::Result<PathBuf> {
    let mut below = Vec::new();
    loop {
        match read_link(&own_link(&folder)) {
            Err(Errno::NAMETOOLONG) => {}
            top => return Ok(top?.join(PathBuf::from_iter(below.iter().rev()))),
        }
        let inode = fs::fstat(&folder)?.st_ino;
        folder = fs::openat(folder, "..", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        let is_it = |entry: &fs::DirEntry| {
            let found = fs::statat(folder.as_fd(), entry.file_name(), AtFlags::SYMLINK_NOFOLLOW);
            found.is_ok_and(|found| found.st_ino == inode)
        };
        let entry = fs::Dir::read_from(&folder)?.flatten().find(is_it).ok_or(Errno::NOENT)?;
        below.push(OsStr::from_bytes(entry.file_name().to_bytes()).to_owned());
    }
}
