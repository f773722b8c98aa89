//! The folders in which the user's programs keep packages and caches.
//!
//! Each program has a folder of its own: `~/.NAME`, or `NAME` in one of the folders that all share. Of
//! that a command is shown
//!
//! - all but the private entries, if it is a cache or the folder of a toolchain that we know;
//! - only the entries that look like packages, if it is any other.
//!
//! Credentials lie in files near the top, and packages in folders with a few usual names.

use std::{
    collections::{BTreeMap, HashSet},
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::privacy::{has_a_private_name, is_a_private_program, is_a_profile};
use crate::{
    call::path::{parent, within},
    policy::names,
    store::tree::paths_in,
};

/// Toolchains and package managers, by the names of their folders less any dot.
const KNOWN: &str = "anaconda3 asdf bun cargo ccache conda corepack deno dotnet fnm gem ghcup go go-build \
    gradle jdks m2 micromamba miniconda3 miniforge3 mise node node-gyp npm nvm opam pdm pip pipx pnpm \
    pre-commit pyenv pypoetry rbenv rustup rvm sdkman uv virtualenv volta yarn";

/// Those of them that have a folder in the home folder which is not hidden.
const IN_PLAIN_SIGHT: [&str; 5] = ["anaconda3", "go", "micromamba", "miniconda3", "miniforge3"];

/// What programs call the folders that they keep packages in.
const PACKAGES: &str = "artifacts bin boot cache caches candidates compiled envs gems hosted install \
    installs lib libexec modules node_modules p packages pkg pkgs programs registries registry \
    repository runtimes sdk sdks shims snapshots store toolchains tools venv venvs versions \
    virtualenvs wrapper";

/// A folder that has one of these holds packages, whatever it is called.
const PACKAGE_MARKS: [&str; 4] = ["CACHEDIR.TAG", "bin", "node_modules", "pyvenv.cfg"];

/// In a cache that we do not know, private things are looked for this many folders down, among this
/// many entries.
const SEARCH_DEPTH: usize = 3;
const SEARCH_ENTRIES: usize = 300;

/// A folder that commands have under their private layer.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Store {
    /// A real path.
    pub(crate) path: PathBuf,
    /// The inode of the user's own folder, if they have one.
    pub(crate) inode: Option<u64>,
    /// What is in that, and is not shown.
    pub(crate) hidden: Vec<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Stores {
    /// In order, and none within another.
    pub(crate) all: Vec<Store>,
    /// The files and whole folders that are shown.
    shown: BTreeMap<PathBuf, Shown>,
    /// The folders of which only those are. So what turns up there later is not.
    in_part: HashSet<PathBuf>,
    /// The folders of programs, as far as they are shown.
    programs: HashSet<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Whole,
    /// But for any entry with a private name.
    Program,
}

/// What a folder is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// These four are shared by all programs, as `~/.cache`, `~/.config`, `~/.local/share` and
    /// `~/.local` are.
    Caches,
    Settings,
    Data,
    Local,
    /// The rest are one program's.
    Toolchain,
    Cache,
    Packages,
}

impl Stores {
    /// Whether a real path in one of the stores is shown, if the user has it.
    pub(crate) fn shows(&self, path: &Path) -> bool {
        let mut entry = None;
        for above in std::iter::successors(Some(path), |path| parent(path)) {
            match self.shown.get(above) {
                Some(Shown::Program) => return !entry.is_some_and(has_a_private_name),
                Some(Shown::Whole) => return true,
                None if self.in_part.contains(above) => return entry.is_none(),
                None => entry = Some(above),
            }
        }
        false
    }

    /// All that is shown, for where there is no layer.
    pub(crate) fn shown(&self) -> impl Iterator<Item = &Path> {
        self.shown.keys().map(PathBuf::as_path)
    }

    pub(crate) fn holding(&self, path: &Path) -> Option<&Store> {
        self.all.iter().find(|store| within(&store.path, path))
    }

    pub(super) fn programs(&self) -> impl Iterator<Item = &Path> {
        self.programs.iter().map(PathBuf::as_path)
    }

    /// Whether `path` is at the top of a program's folder, where its settings are.
    pub(crate) fn is_at_the_top(&self, path: &Path) -> bool {
        parent(path).is_some_and(|folder| self.programs.contains(folder))
    }

    /// Whether a command may make this entry of the home folder, as a private store of its own.
    pub(crate) fn could_be_one(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        (name.starts_with('.') || name == "go")
            && !names::is_secret(path, true)
            && !names::starts_programs(path, false)
            && !names::is_dot_git(path)
    }
}

/// Works out the [`Stores`].
pub(super) struct Search<'a> {
    pub(super) stores: Stores,
    pub(super) depends_on: &'a mut dyn FnMut(&Path),
}

impl Search<'_> {
    /// The entries of the home folder that are some program's store, each with what it is for.
    pub(super) fn at_home(home: &Path) -> Vec<(PathBuf, Purpose)> {
        let is_candidate = |path: &PathBuf| {
            Stores::could_be_one(path) || IN_PLAIN_SIGHT.iter().any(|name| path.ends_with(name))
        };
        let purpose = |path: PathBuf| {
            let found = path.metadata().ok().filter(Metadata::is_dir)?;
            // Go's also has the user's own projects.
            if path.ends_with("go") {
                return Some((path, Purpose::Packages));
            }
            program(&path, &found, Purpose::Data).map(|purpose| (path, purpose))
        };
        paths_in(home).into_iter().filter(is_candidate).filter_map(purpose).collect()
    }

    /// Adds a real folder, which need not exist, unless it is in or around a store already.
    pub(super) fn add(&mut self, path: PathBuf, purpose: Purpose) {
        let overlaps = |it: &Store| within(&it.path, &path) || within(&path, &it.path);
        if self.stores.all.iter().any(overlaps) {
            return;
        }
        let mut hidden = Vec::new();
        self.judge(&path, purpose, &mut hidden);
        hidden.sort();
        let inode = path.metadata().ok().filter(Metadata::is_dir).map(|found| found.ino());
        self.stores.all.push(Store { path, inode, hidden });
        self.stores.all.sort_by(|a, b| a.path.cmp(&b.path));
    }

    fn judge(&mut self, folder: &Path, purpose: Purpose, hidden: &mut Vec<PathBuf>) {
        (self.depends_on)(folder);
        let hidden_before = hidden.len();
        let mut whole = Vec::new();
        let mut budget = SEARCH_ENTRIES;
        for path in paths_in(folder) {
            let Ok(found) = path.symlink_metadata() else { continue };
            match entry(&path, &found, purpose) {
                Entry::Hidden => hidden.push(path),
                Entry::Judged(purpose) => self.judge(&path, purpose, hidden),
                Entry::Shown if purpose == Purpose::Cache && found.is_dir() => {
                    whole.extend(self.search(path, SEARCH_DEPTH, &mut budget, hidden));
                }
                Entry::Shown => whole.push(path),
            }
        }
        let is_one_programs = [Purpose::Toolchain, Purpose::Cache].contains(&purpose);
        if is_one_programs {
            self.stores.programs.insert(folder.to_owned());
        }
        if is_one_programs && hidden.len() == hidden_before {
            self.stores.shown.insert(folder.to_owned(), Shown::Program);
        } else {
            self.show_in_part(folder, whole);
        }
    }

    /// Hides what is private further down in a cache. Gives the folder back if there is nothing.
    fn search(
        &mut self,
        folder: PathBuf,
        depth: usize,
        budget: &mut usize,
        hidden: &mut Vec<PathBuf>,
    ) -> Option<PathBuf> {
        if depth == 0 || *budget == 0 || holds_packages(&folder) {
            return Some(folder);
        }
        let hidden_before = hidden.len();
        let mut whole = Vec::new();
        for path in paths_in(&folder) {
            *budget = budget.saturating_sub(1);
            let is_folder = path.symlink_metadata().is_ok_and(|found| found.is_dir());
            let is_private = if is_folder {
                *budget > 0 && is_a_profile(&path)
            } else {
                has_a_private_name(&path)
            };
            if is_private {
                hidden.push(path);
            } else if is_folder {
                whole.extend(self.search(path, depth - 1, budget, hidden));
            } else {
                whole.push(path);
            }
        }
        if hidden.len() == hidden_before {
            return Some(folder);
        }
        (self.depends_on)(&folder);
        self.show_in_part(&folder, whole);
        None
    }

    fn show_in_part(&mut self, folder: &Path, entries: Vec<PathBuf>) {
        self.stores.in_part.insert(folder.to_owned());
        self.stores.shown.extend(entries.into_iter().map(|path| (path, Shown::Whole)));
    }
}

enum Entry {
    Hidden,
    Shown,
    /// It is a folder, whose own entries decide.
    Judged(Purpose),
}

/// What becomes of an entry of a folder that is for `purpose`.
fn entry(path: &Path, found: &Metadata, purpose: Purpose) -> Entry {
    let shown_if = |yes| if yes { Entry::Shown } else { Entry::Hidden };
    let is_called = |names: &[&str]| names.iter().any(|name| path.ends_with(name));
    match purpose {
        Purpose::Toolchain => shown_if(!has_a_private_name(path)),
        Purpose::Cache => {
            shown_if(!(has_a_private_name(path) || found.is_dir() && is_a_profile(path)))
        }
        Purpose::Packages => shown_if(found.is_dir() && holds_packages(path)),
        Purpose::Local if is_called(&["bin", "include", "lib", "lib64"]) => Entry::Shown,
        Purpose::Local if is_called(&["share"]) && found.is_dir() => Entry::Judged(Purpose::Data),
        Purpose::Local if is_called(&["state"]) => Entry::Hidden,
        // It leads to a store of its own, or to nothing.
        _ if found.is_symlink() => shown_if(is_known(path)),
        Purpose::Caches if found.is_file() => shown_if(!is_a_private_program(path, found)),
        _ if !found.is_dir() => Entry::Hidden,
        _ => program(path, found, purpose).map_or(Entry::Hidden, Entry::Judged),
    }
}

/// What a program's folder is for, if any of it is shown. It lies in a folder that is for `around`.
pub(super) fn program(path: &Path, found: &Metadata, around: Purpose) -> Option<Purpose> {
    let has_packages = || paths_in(path).iter().any(|it| it.is_dir() && holds_packages(it));
    match around {
        _ if is_known(path) => Some(Purpose::Toolchain),
        Purpose::Settings => None,
        _ if is_a_private_program(path, found) => None,
        Purpose::Caches => Some(Purpose::Cache),
        _ if path.join("CACHEDIR.TAG").exists() => Some(Purpose::Cache),
        _ => has_packages().then_some(Purpose::Packages),
    }
}

pub(super) fn is_known(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    KNOWN.split(' ').any(|known| known == name.trim_start_matches('.'))
}

fn holds_packages(folder: &Path) -> bool {
    !has_a_private_name(folder)
        && (PACKAGES.split(' ').any(|name| folder.ends_with(name))
            || PACKAGE_MARKS.iter().any(|mark| folder.join(mark).exists()))
}
