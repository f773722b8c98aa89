//! Finding the workspace's secret files, so that what is in them can be masked wherever it turns up,
//! and so that the target of a link such as `.env` is as closed as the link.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;

use crate::{
    Result,
    call::{
        parallel,
        path::{self, within},
        secrets::{Mask, credentials_in, is_a_name, url_credentials_in},
    },
    git::GitDir,
    journal::caches,
    policy::{Evaluator, names},
    store::{
        DirCache, Entry, Kind, Stamp,
        dir_cache::{DirCacheGuard, Item, Tick},
    },
};

/// The files in the home folder that usually hold credentials.
const AT_HOME: &str = ".aws/credentials .cargo/credentials.toml .config/gh/hosts.yml \
    .config/git/credentials .docker/config.json .git-credentials .gitconfig .netrc .npmrc .pypirc";

/// Files that give the names of a project and its services.
const MANIFESTS: &str =
    "Cargo.toml compose.yaml compose.yml docker-compose.yml go.mod package.json pyproject.toml";

/// They seldom change, so they are looked at no more often than this.
const HOME_INTERVAL: Duration = Duration::from_secs(1);

/// A folder that has one of these is a cache or a Python environment.
const CACHE_MARKS: [&str; 2] = [caches::TAG, caches::VENV_CONFIG];

/// A walk goes no further than this, nearest first.
const MAX_ENTRIES: usize = 250_000;

/// It looks whether it has come that far after listing this many folders, on all cores.
const FOLDERS_AT_ONCE: usize = 512;

/// What a survey found counts as current for this long.
const CURRENT: Duration = Duration::from_millis(2);

/// How many of a file's earlier credentials are still masked.
const MAX_EARLIER: usize = 100;

#[derive(Default)]
pub(crate) struct Survey {
    state: Mutex<State>,
    /// When the latest refresh began, and how long it is current for the calls under way by then.
    /// It is kept apart from the state, so that asking does not block.
    latest: Mutex<Option<(Instant, Duration)>>,
    time_taken: Mutex<Duration>,
    has_begun: AtomicBool,
}

#[derive(Default)]
struct State {
    /// That of the latest walk.
    tick: Option<Tick>,
    /// What it found in the folders whose changes the kernel does not tell of.
    unwatched: HashMap<PathBuf, Listed>,
    home_seen: Option<Instant>,
    /// The paths that are special by name. A `.git` stands for its config.
    special: BTreeMap<PathBuf, Kind>,
    /// What has been read, by real path.
    sources: BTreeMap<PathBuf, Source>,
    /// How many times that has changed.
    version: u64,
    /// What a guest has found, and when it was asked for that.
    elsewhere: Secrets,
    asked: Option<Instant>,
    /// Whether that has changed since the mask was made.
    has_news: bool,
}

/// What a survey has found on one machine.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Secrets {
    /// Each link that has a special name, and the real path that it leads to.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
    /// Each as its name and its value.
    pub(crate) credentials: Vec<(String, String)>,
    /// Their [version](Survey::version) on that machine.
    pub(crate) version: u64,
}

struct Source {
    stamp: (u64, Option<SystemTime>),
    credentials: Vec<(String, String)>,
}

impl Survey {
    pub(crate) fn has_begun(&self) -> bool {
        self.has_begun.load(Ordering::Acquire)
    }

    /// Whether a call that `arrived` at that time can do without another refresh.
    pub(crate) fn is_current(&self, arrived: Instant) -> bool {
        self.latest.lock().is_some_and(|(began, lasts)| {
            began.elapsed() < if arrived <= began { lasts } else { CURRENT }
        })
    }

    /// How long the latest refresh took.
    pub(crate) fn time_taken(&self) -> Duration {
        *self.time_taken.lock()
    }

    /// Asks the machine that holds the workspace.
    pub(crate) fn take_in(&self, ask: impl FnOnce() -> Result<Secrets>) -> Result<()> {
        let now = Some(Instant::now());
        let found = ask()?;
        let state = &mut *self.state.lock();
        // The answer to a later question has overtaken this one.
        if state.asked > now {
            return Ok(());
        }
        state.asked = now;
        if state.elsewhere != found {
            state.elsewhere = found;
            state.has_news = true;
            *self.latest.lock() = None;
        }
        Ok(())
    }

    /// Whether the credentials that were taken in last are of this version.
    #[allow(dead_code, reason = "for a guest")]
    pub(crate) fn has_taken_in(&self, version: u64) -> bool {
        self.state.lock().elsewhere.version == version
    }

    /// Changes whenever the credentials on this machine do.
    #[allow(dead_code, reason = "for a guest")]
    pub(crate) fn version(&self) -> u64 {
        self.state.lock().version
    }

    #[allow(dead_code, reason = "for a guest")]
    pub(crate) fn secrets(&self, evaluator: &Evaluator) -> Secrets {
        let state = self.state.lock();
        Secrets {
            links: state.links(evaluator),
            credentials: state.credentials().cloned().collect(),
            version: state.version,
        }
    }

    /// Brings the policy's links and the mask up to date, unless a refresh has begun since `as_of`.
    /// With a `dir_cache`, the next time costs only as much as has changed. It blocks.
    pub(crate) fn refresh(
        &self,
        as_of: Instant,
        evaluator: &Evaluator,
        dir_cache: Option<&DirCache>,
        mask: &Mask,
    ) {
        let state = &mut *self.state.lock();
        if self.latest.lock().is_some_and(|(began, _)| began > as_of) {
            return;
        }
        let now = Instant::now();
        let may_have_changed = state.walk(evaluator, dir_cache);
        let has_news = std::mem::take(&mut state.has_news);
        if may_have_changed
            || has_news
            || state.home_seen.is_none_or(|seen| now - seen >= HOME_INTERVAL)
        {
            state.home_seen = Some(now);
            evaluator.paths.special_links.set(state.links(evaluator));
            if state.read(evaluator) || has_news {
                state.version += 1;
                mask.set_found(state.credentials());
            }
        }
        // A process that has set no watches makes one call, and is spared a second whole walk.
        let lasts = if dir_cache.is_some() { CURRENT } else { HOME_INTERVAL };
        *self.latest.lock() = Some((now, lasts));
        *self.time_taken.lock() = now.elapsed();
        self.has_begun.store(true, Ordering::Release);
    }
}

impl State {
    /// Goes through the folders that may have changed, and says whether there were any.
    fn walk(&mut self, evaluator: &Evaluator, dir_cache: Option<&DirCache>) -> bool {
        let mounts = &evaluator.paths.mounts;
        let local = mounts.workspace().filter(|mount| mounts.local(&mount.path).is_some());
        let mut level = Vec::from_iter(local.map(|it| it.path.clone()));
        let is_still_quiet = |root: &PathBuf| {
            dir_cache.zip(self.tick).is_some_and(|(it, tick)| it.is_still_quiet(root, tick))
        };
        if level.iter().all(is_still_quiet) {
            return false;
        }
        let look = dir_cache.map(DirCache::look);
        let earlier = std::mem::replace(&mut self.tick, look.as_ref().map(|look| look.tick));
        let is_quiet = |folder: &Path| {
            look.as_ref().zip(earlier).is_some_and(|(look, tick)| look.is_quiet(folder, tick))
        };
        // Otherwise each write would cost a listing of its folder, however large.
        let has_no_news = |root: &PathBuf| {
            let changed =
                look.as_ref().zip(earlier).and_then(|(it, tick)| it.changed_files(root, tick));
            changed.is_some_and(|files| files.iter().all(|file| is_ordinary(evaluator, file)))
        };
        if level.iter().all(has_no_news) {
            return true;
        }

        let mut quiet = HashSet::new();
        let mut found = BTreeMap::new();
        let mut known = std::mem::take(&mut self.unwatched);
        let mut entries = 0;
        while !level.is_empty() && entries < MAX_ENTRIES {
            let (unchanged, changed): (Vec<_>, Vec<_>) =
                level.drain(..).partition(|it| is_quiet(it));
            quiet.extend(unchanged);
            for some in changed.chunks(FOLDERS_AT_ONCE) {
                let some = some.iter().map(|folder| (folder, known.remove(folder)));
                let visit = |(folder, known): (&PathBuf, _)| {
                    (folder.clone(), visit(evaluator, look.as_ref(), folder, known))
                };
                for (folder, listed) in parallel::map(Vec::from_iter(some), visit) {
                    entries += listed.entries;
                    found.extend(listed.special.iter().cloned());
                    level.extend_from_slice(&listed.folders);
                    if listed.is_unwatched {
                        self.unwatched.insert(folder, listed);
                    }
                }
                if entries >= MAX_ENTRIES {
                    break;
                }
            }
        }
        self.special.retain(|path, _| path.ancestors().skip(1).any(|above| quiet.contains(above)));
        self.special.append(&mut found);
        true
    }

    fn links(&self, evaluator: &Evaluator) -> Vec<(PathBuf, PathBuf)> {
        let links = self
            .special
            .iter()
            .filter(|(path, kind)| **kind == Kind::Link && !names::is_dot_git(path));
        let targets = links.filter_map(|(link, _)| {
            let target = evaluator.paths.mounts.resolve(link, true).ok()?.path;
            (!within(&target, link)).then(|| (link.clone(), target))
        });
        targets.chain(self.elsewhere.links.iter().cloned()).collect()
    }

    fn credentials(&self) -> impl Iterator<Item = &(String, String)> {
        self.sources.values().flat_map(|it| &it.credentials).chain(&self.elsewhere.credentials)
    }

    /// Reads the files that have changed, and says whether the credentials may have.
    fn read(&mut self, evaluator: &Evaluator) -> bool {
        let mounts = &evaluator.paths.mounts;
        let home = std::env::home_dir();
        let mut files = Vec::from_iter(
            home.iter().flat_map(|home| AT_HOME.split(' ').map(|name| home.join(name))),
        );
        for (path, kind) in &self.special {
            if names::is_dot_git(path) {
                let git_dir = GitDir::of(mounts, path::parent(path).unwrap_or(path));
                files.extend(git_dir.map(|it| it.common.join("config")));
            } else if *kind != Kind::Folder
                && evaluator.may_be_secret(path, false)
                && !evaluator.paths.claims.is_expected(path)
                && !evaluator.is_committed(path)
            {
                files.push(path.clone());
            }
        }

        let mut before = std::mem::take(&mut self.sources);
        let mut has_changed = false;
        for path in files {
            let Some(found) = path
                .metadata()
                .ok()
                .filter(|it| it.is_file() && it.len() <= names::MAX_SETTINGS as u64)
            else {
                continue;
            };
            let stamp = (found.len(), found.modified().ok());
            // A change within the clock's grain would not show in the stamp.
            let is_settled =
                stamp.1.and_then(|it| it.elapsed().ok()).is_none_or(|age| age > HOME_INTERVAL);
            let source = match before.remove(&path) {
                Some(known) if known.stamp == stamp && is_settled => known,
                known => {
                    let earlier = known.map(|it| it.credentials).unwrap_or_default();
                    let content = std::fs::read(&path).unwrap_or_default();
                    let mut credentials = credentials_of(evaluator, &path, &content);
                    // A key that has been replaced may still work, and still be in a log.
                    let replaced = earlier.iter().filter(|it| !credentials.contains(it));
                    credentials.extend(Vec::from_iter(replaced.take(MAX_EARLIER).cloned()));
                    has_changed |= earlier != credentials;
                    Source { stamp, credentials }
                }
            };
            self.sources.insert(path, source);
        }
        // A file that has been moved or removed may well have been copied first.
        self.sources.extend(before.into_iter().filter(|(_, it)| !it.credentials.is_empty()));
        has_changed
    }
}

/// What a walk needs of one folder.
#[derive(Default)]
struct Listed {
    entries: usize,
    /// Whether a watch was wanted and not to be had.
    is_unwatched: bool,
    /// The folder's stamp before it was listed, if any later change is sure to show in it.
    stamp: Option<Stamp>,
    special: Vec<(PathBuf, Kind)>,
    /// Those to go into.
    folders: Vec<PathBuf>,
}

/// Lists a folder, unless it is `known` from the last walk and its stamp is the same.
fn visit(
    evaluator: &Evaluator,
    look: Option<&DirCacheGuard<'_>>,
    folder: &Path,
    known: Option<Listed>,
) -> Listed {
    let Some((known, look)) = known.zip(look) else { return list(evaluator, look, folder) };
    let now = SystemTime::now();
    let stamp = Stamp::at(folder).filter(|stamp| !stamp.is_fresh(now));
    if stamp.is_some() && stamp == known.stamp {
        look.pass_over(folder);
        return known;
    }
    Listed { stamp, ..list(evaluator, Some(look), folder) }
}

fn list(evaluator: &Evaluator, look: Option<&DirCacheGuard<'_>>, folder: &Path) -> Listed {
    let items = match look {
        Some(look) => look.list(folder),
        None => (evaluator.paths.mounts.list(folder))
            .map(|all| all.into_iter().map(|entry| Item { entry, touched: 0 }).collect()),
    };
    let Ok(items) = items else { return Listed::default() };
    let is_unwatched = look.is_some_and(|look| !look.is_watched(folder));
    let mut listed = Listed { entries: items.len(), is_unwatched, ..Listed::default() };
    let is_a_cache = items.iter().any(|it| CACHE_MARKS.iter().any(|mark| it.entry.name() == *mark));
    let mut path = PathBuf::new();
    for Item { entry, .. } in items.iter() {
        path.clear();
        path.extend([folder, entry.name().as_ref()]);
        let is_git = entry.name() == ".git";
        if is_git || is_special(evaluator, &path, entry) {
            listed.special.push((path.clone(), entry.kind()));
        }
        if entry.kind() == Kind::Folder && !is_git && !is_a_cache && !names::is_dependency(&path) {
            listed.folders.push(path.clone());
        }
    }
    listed
}

/// Whether a walk passes over a file or link of this name, and goes the same way with or without it.
fn is_ordinary(evaluator: &Evaluator, file: &Path) -> bool {
    evaluator.has_an_ordinary_name(file) && !CACHE_MARKS.iter().any(|mark| file.ends_with(mark))
}

fn is_special(evaluator: &Evaluator, path: &Path, entry: &Entry) -> bool {
    match entry.kind() {
        Kind::Link => evaluator.may_be_secret(path, false) || names::starts_programs(path, false),
        Kind::File => evaluator.may_be_secret(path, false),
        _ => false,
    }
}

/// The names and values of the credentials in a secret file that has this content.
pub(crate) fn credentials_of(
    evaluator: &Evaluator,
    path: &Path,
    content: &[u8],
) -> Vec<(String, String)> {
    let text = String::from_utf8_lossy(content);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name == "config" && !names::is_secret(path, false) || name == ".gitconfig" {
        let headers = text.lines().filter(|line| line.to_ascii_lowercase().contains("extraheader"));
        let keys = headers.filter_map(|line| line.trim_end_matches(['"', '\r']).rsplit(' ').next());
        let keys = keys.filter(|key| key.len() >= 16).map(|key| ("git".to_owned(), key.to_owned()));
        return url_credentials_in(&text, "git").into_iter().chain(keys).collect();
    }
    if evaluator.paths.claims.has_any(path, content) {
        return Vec::new();
    }
    // What the project's own example shows is no secret.
    let example = text_of(evaluator, &path.with_file_name(".env.example"));
    let examples = credentials_in(&example, "");
    let mut found = credentials_in(&text, &name);
    found.retain(|(_, value)| !examples.iter().any(|(_, shown)| shown == value));
    found.retain(|(_, value)| {
        !is_a_name(value) || !is_the_projects_word(evaluator, path, &text, value)
    });
    found
}

/// It is empty unless `path` is a plain file of a modest size. A command could have left a pipe there.
fn text_of(evaluator: &Evaluator, path: &Path) -> String {
    String::from_utf8_lossy(&evaluator.content(path).unwrap_or_default()).into_owned()
}

/// Whether a password in the file at `path` is only what the project or its database is called.
/// To mask that would hide the project's own paths and code.
fn is_the_projects_word(evaluator: &Evaluator, path: &Path, text: &str, word: &str) -> bool {
    let is_given_as_a_name =
        text.lines().filter_map(|line| line.split_once('=')).any(|(name, value)| {
            ["DB", "NAME", "USER"].iter().any(|end| name.trim().ends_with(end))
                && value.trim().trim_matches(['"', '\'']) == word
        });
    let folders = [&*evaluator.paths.cwd, path::parent(path).unwrap_or(path)];
    is_given_as_a_name
        || folders.iter().filter(|folder| within(&evaluator.paths.cwd, folder)).any(|folder| {
            let says_it = |name| text_of(evaluator, &folder.join(name)).contains(word);
            folder.ends_with(word)
                || [folder.join(word), folder.join("src").join(word)].iter().any(|it| it.is_dir())
                || MANIFESTS.split(' ').any(says_it)
        })
}
