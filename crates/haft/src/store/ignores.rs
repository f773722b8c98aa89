//! Ignore files, with the precedence that ripgrep gives them.
//!
//! The `ignore` crate does the matching. Its walker is not used, because that opens paths by name
//! on the local disk, and this must work through directory handles and on any store.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use bstr::ByteSlice;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use super::{Mounts, git_dir::GitDir};

/// An ignore file that is larger than this is itself ignored.
const MAX_BYTES: usize = 16 << 20;

/// The ignore files that apply in one folder.
#[derive(Clone, Default)]
pub(crate) struct Ignores {
    /// `.rgignore` files, then `.ignore` files, each with the deepest last.
    plain: [Vec<Arc<Gitignore>>; 2],
    /// Inside a repository: the user's global file, `info/exclude`, then each `.gitignore`.
    git: Option<Vec<Arc<Gitignore>>>,
}

/// The text of one folder's ignore files, which is much quicker to read than to compile.
#[derive(Default, PartialEq)]
pub(crate) struct Sources {
    folder: PathBuf,
    /// If a repository starts here, the user's global file and `info/exclude`.
    repository: Option<[Option<Vec<u8>>; 2]>,
    git: Option<Vec<u8>>,
    plain: [Option<Vec<u8>>; 2],
    /// Whether any of it could change while nothing in the folder does.
    pub(crate) is_unsteady: bool,
}

impl Sources {
    /// Those of the folders above `folder`, from the top.
    pub(crate) fn above(mounts: &Mounts, folder: &Path) -> Vec<Sources> {
        let on_disk = |path: &Path| mounts.find(path).map(|mount| mount.on_disk);
        let above: Vec<&Path> =
            folder.ancestors().skip(1).take_while(|up| on_disk(up) == on_disk(folder)).collect();
        let mut in_repository = false;
        let read = |up: &Path| {
            let has = |name: &str| matches!(mounts.stat(&up.join(name)), Ok(Some(_)));
            let sources = Sources::read(mounts, up, in_repository, has);
            in_repository |= sources.repository.is_some();
            sources
        };
        above.into_iter().rev().map(read).collect()
    }

    fn read(
        mounts: &Mounts,
        folder: &Path,
        in_repository: bool,
        has: impl Fn(&str) -> bool,
    ) -> Sources {
        let mut is_unsteady = has(".git") || has(".jj");
        let repository = is_unsteady.then(|| {
            let on_disk = mounts.find(folder).is_some_and(|mount| mount.on_disk);
            let global = on_disk.then(gitconfig_excludes_path).flatten();
            let exclude = GitDir::of(mounts, folder).common.join("info/exclude");
            let global = global.filter(|file| file.is_file()).and_then(|it| std::fs::read(it).ok());
            [global, load(mounts, &exclude).0]
        });
        let mut own = |name| {
            let (text, is_shared) = has(name).then(|| load(mounts, &folder.join(name)))?;
            is_unsteady |= is_shared;
            text
        };
        let git = (in_repository || repository.is_some()).then(|| own(".gitignore")).flatten();
        let plain = [".rgignore", ".ignore"].map(own);
        Sources { folder: folder.to_owned(), repository, git, plain, is_unsteady }
    }

    /// Like ripgrep, this passes over a line that it cannot use.
    fn compile(&self, text: &Option<Vec<u8>>) -> Option<Arc<Gitignore>> {
        let text = text.as_deref()?;
        let mut builder = GitignoreBuilder::new(&self.folder);
        for line in text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text).lines() {
            _ = builder.add_line(None, &line.to_str_lossy());
        }
        builder.build().ok().map(Arc::new)
    }
}

impl Ignores {
    /// What the folders above `folder` contribute.
    pub(crate) fn above(mounts: &Mounts, folder: &Path) -> Arc<Ignores> {
        Sources::above(mounts, folder).iter().fold(Arc::default(), Ignores::with)
    }

    /// The names whose presence or content decides what is ignored in a folder.
    pub(crate) const SOURCES: [&str; 5] = [".git", ".jj", ".gitignore", ".rgignore", ".ignore"];

    /// Makes `.gitignore` count from here down, even outside a repository.
    pub(crate) fn as_in_a_repository(mut self: Arc<Ignores>) -> Arc<Ignores> {
        Arc::make_mut(&mut self).git.get_or_insert_default();
        self
    }

    /// Adds the files of `folder`, where `has` tells which names are in it.
    pub(crate) fn enter(
        self: Arc<Ignores>,
        mounts: &Mounts,
        folder: &Path,
        has: impl Fn(&str) -> bool,
    ) -> Arc<Ignores> {
        let sources = self.sources(mounts, folder, has);
        self.with(&sources)
    }

    /// The first half of [`enter`](Ignores::enter).
    pub(crate) fn sources(
        &self,
        mounts: &Mounts,
        folder: &Path,
        has: impl Fn(&str) -> bool,
    ) -> Sources {
        Sources::read(mounts, folder, self.git.is_some(), has)
    }

    pub(crate) fn with(mut self: Arc<Ignores>, sources: &Sources) -> Arc<Ignores> {
        if let Some(texts) = &sources.repository {
            // A repository starts afresh: the ignore files of one around it do not reach in.
            let files = texts.iter().filter_map(|text| sources.compile(text));
            Arc::make_mut(&mut self).git = Some(files.collect());
        }
        if let Some(file) = sources.compile(&sources.git) {
            Arc::make_mut(&mut self).git.get_or_insert_default().push(file);
        }
        for (index, text) in sources.plain.iter().enumerate() {
            if let Some(file) = sources.compile(text) {
                Arc::make_mut(&mut self).plain[index].push(file);
            }
        }
        self
    }

    pub(crate) fn hide(&self, path: &Path, is_folder: bool) -> bool {
        let files = self.plain.iter().chain(&self.git).flat_map(|files| files.iter().rev());
        let mut verdicts = files.map(|file| file.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// A file's text, if it can be read, and whether the file may be written under another name.
fn load(mounts: &Mounts, file: &Path) -> (Option<Vec<u8>>, bool) {
    let place = mounts.resolve(file, true).ok().filter(|place| !place.escaped);
    match place.and_then(|place| Some((mounts.open(&place.path).ok()?, place.alias))) {
        Some((file, alias)) => {
            let has_links = file.metadata().stamp.is_some_and(|stamp| stamp.links > 1);
            (file.read_all(MAX_BYTES).ok(), has_links || alias.is_some())
        }
        None => (None, true),
    }
}
