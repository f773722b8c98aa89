//! What a command can read apart from the workspace: the system, and the user's toolchains.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{
    links::Links,
    privacy::may_be_settings,
    stores::{Purpose, Search, Stores, is_known},
};
use crate::{
    call::{
        path::{parent, real, within},
        secrets::without_credentials,
    },
    policy::names::MAX_SETTINGS,
    store::{Mounts, Zone, tree::paths_in},
};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix /snap /gnu /home/linuxbrew \
    /run/current-system /var/lib/dpkg /var/lib/rpm /sys/devices/system";

/// Folders that version managers keep to themselves, wherever `PATH` leads.
const MANAGERS: &str = ".rustup .pyenv .nvm .volta .sdkman .asdf .rbenv .rvm .ghcup .opam .bun .deno .dotnet \
    .jdks .conda/envs miniconda3 anaconda3 miniforge3 micromamba .local/pipx .local/share/pipx .local/share/uv \
    .local/share/mise .local/share/fnm .local/share/pnpm";

/// Toolchains' settings in the home folder itself, such as which mirror to use.
const SETTINGS: &str = ".bunfig.toml .condarc .gemrc .mavenrc .node-version .npmrc .nvmrc .pydistutils.cfg \
    .python-version .ruby-version .tool-versions .yarnrc .yarnrc.yml";

/// The folders that all programs share, by their variables and their usual places.
const SHARED: [(&str, &str, Purpose); 5] = [
    ("", ".local", Purpose::Local),
    ("XDG_CACHE_HOME", ".cache", Purpose::Caches),
    ("XDG_CONFIG_HOME", ".config", Purpose::Settings),
    ("XDG_DATA_HOME", ".local/share", Purpose::Data),
    ("XDG_STATE_HOME", ".local/state", Purpose::Settings),
];

/// Where Yarn has its cache if it is run by root.
const ROOTS_CACHES: &str = "/usr/local/share/.cache";

/// Variables that name a folder which a toolchain installs into.
const STORES: &str = "CARGO_HOME CCACHE_DIR CONDA_PREFIX GEM_HOME GOCACHE GOMODCACHE GRADLE_USER_HOME \
    NPM_CONFIG_CACHE PIP_CACHE_DIR PNPM_HOME POETRY_CACHE_DIR POETRY_VIRTUALENVS_PATH PRE_COMMIT_HOME \
    PYENV_ROOT RUSTUP_HOME UV_CACHE_DIR UV_PYTHON_INSTALL_DIR VIRTUAL_ENV WORKON_HOME YARN_CACHE_FOLDER \
    npm_config_cache";

/// Variables that name a file of a toolchain's settings.
const SETTINGS_FILES: &str =
    "GOENV NPM_CONFIG_USERCONFIG PIP_CONFIG_FILE UV_CONFIG_FILE npm_config_userconfig";

/// The user's identity and habits in git, but not their credentials.
const GIT_FILES: &str = ".gitconfig .config/git/config .config/git/ignore .config/git/attributes";

/// Variables that name a toolchain's folder, or a file that it needs.
const HOMES: &str = "RUSTUP_HOME JAVA_HOME GOROOT DOTNET_ROOT VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR \
    VOLTA_HOME GIT_CONFIG_GLOBAL SSL_CERT_FILE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT \
    CARGO_HTTP_CAINFO CURL_CA_BUNDLE GIT_SSL_CAINFO SSL_CERT_DIR M2_HOME MAVEN_HOME";

/// Secrets that lie among the things above, and that root at least could read.
const SYSTEM_SECRETS: &str =
    "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/ssh";

type Environment = [(OsString, OsString)];

pub(crate) struct Toolchains {
    /// Real paths that exist, in order, and none within another. None is shown by a store.
    pub(crate) readable: Vec<PathBuf>,
    /// Likewise, but read without their credentials.
    pub(crate) settings: Vec<PathBuf>,
    pub(crate) stores: Stores,
    pub(crate) links: Links,
    /// A real path.
    pub(crate) home: Option<PathBuf>,
}

impl Toolchains {
    /// `depends_on` is told of each folder whose entries bear on the result, before they are listed.
    pub(super) fn find(
        env: &Environment,
        mounts: &Mounts,
        depends_on: &mut dyn FnMut(&Path),
    ) -> Toolchains {
        let mut links = Links::default();
        let home = path_in(env, "HOME").inspect(|home| links.follow(home)).map(|home| real(&home));
        let home = home.filter(|home| home.parent().is_some());
        let at_home = |names: &str| {
            Vec::from_iter(names.split(' ').filter_map(|it| Some(home.as_ref()?.join(it))))
        };
        let named =
            |names: &str| Vec::from_iter(names.split(' ').filter_map(|it| path_in(env, it)));
        let path = Vec::from_iter(value(env, "PATH").into_iter().flat_map(std::env::split_paths));
        for folder in [path, named(HOMES), at_home(". .config/git"), vec!["/".into()]].concat() {
            depends_on(&folder);
        }

        let stores = find_stores(env, home.as_deref(), mounts, &mut links, depends_on);
        let mut real_paths = |paths: Vec<PathBuf>| {
            let found = paths.iter().filter_map(|path| trusted(mounts, path, &mut links));
            Vec::from_iter(found.filter(|path| !holds_too_much(path, home.as_deref())))
        };
        let settings = real_paths([at_home(SETTINGS), named(SETTINGS_FILES)].concat());
        let system = SYSTEM.split(' ').map(PathBuf::from).collect();
        let git = path_in(env, "XDG_CONFIG_HOME")
            .map(|it| ["git/config", "git/ignore"].map(|file| it.join(file)));
        let mut readable = real_paths(
            [system, at_home(GIT_FILES), named(HOMES), git.into_iter().flatten().collect()]
                .concat(),
        );
        readable.extend(on_the_path(env, &mut real_paths));
        readable.retain(|path| !stores.shows(path));
        readable.sort();
        readable.dedup_by(|later, earlier| within(earlier, later));
        Toolchains { readable, settings, stores, links, home }
    }

    pub(crate) fn secrets() -> impl Iterator<Item = &'static Path> {
        SYSTEM_SECRETS.split(' ').map(Path::new)
    }

    /// Whether every command can read the user's file at a real path, with nothing left out.
    pub(super) fn shows_as_it_is(&self, path: &Path) -> bool {
        let is_shown = match self.stores.holding(path) {
            Some(_) if self.stores.shows(path) => true,
            Some(store) => {
                self.readable.iter().any(|it| within(&store.path, it) && within(it, path))
            }
            None => self.readable.iter().chain(&self.settings).any(|it| within(it, path)),
        };
        is_shown && !Toolchains::secrets().any(|it| within(it, path)) && !self.has_credentials(path)
    }

    /// Whether a real path is that of the user's settings for a toolchain.
    pub(crate) fn is_settings(&self, path: &Path) -> bool {
        self.settings.iter().any(|it| it == path)
            || (self.stores.is_at_the_top(path) && may_be_settings(path))
    }

    /// Whether it is, and they have a credential among them. If they cannot be read, they may.
    pub(crate) fn has_credentials(&self, path: &Path) -> bool {
        let has_any =
            |content: Vec<u8>| without_credentials(&String::from_utf8_lossy(&content)).is_some();
        self.is_settings(path)
            && path.metadata().is_ok_and(|found| {
                found.is_file()
                    && (found.len() > MAX_SETTINGS as u64
                        || std::fs::read(path).map_or(true, has_any))
            })
    }

    /// Every such file. It reads them all.
    pub(crate) fn with_credentials(&self) -> Vec<PathBuf> {
        let mut all = self.settings.clone();
        all.extend(self.stores.programs().flat_map(paths_in));
        all.retain(|path| self.has_credentials(path));
        all
    }

    /// All that can be read of the stores and the settings, where nothing can be left out of a folder
    /// or a file.
    pub(crate) fn without_a_layer(&self) -> Vec<PathBuf> {
        let closed = self.with_credentials();
        let mut all = self.settings.clone();
        for path in self.stores.shown() {
            if closed.iter().any(|file| parent(file) == Some(path)) {
                all.extend(paths_in(path));
            } else {
                all.push(path.to_owned());
            }
        }
        // A link would be followed to wherever it leads.
        all.retain(|path| !closed.contains(path) && !path.is_symlink());
        all
    }

    /// Whether `path` is an entry of the home folder that the user does not have, and that a command
    /// may make as a store of its own.
    pub(crate) fn may_start_a_store(&self, path: &Path) -> bool {
        self.home.is_some()
            && parent(path) == self.home.as_deref()
            && Stores::could_be_one(path)
            && path.symlink_metadata().is_err()
    }

    /// Whether what commands write at a real path goes to their layer.
    pub(super) fn takes_writes(&self, path: &Path) -> bool {
        self.stores.holding(path).is_some() || path.ancestors().any(|it| self.may_start_a_store(it))
    }
}

fn find_stores(
    env: &Environment,
    home: Option<&Path>,
    mounts: &Mounts,
    links: &mut Links,
    depends_on: &mut dyn FnMut(&Path),
) -> Stores {
    let mut wanted = Vec::new();
    for (variable, usual, purpose) in SHARED {
        let places = home.map(|home| home.join(usual)).into_iter().chain(path_in(env, variable));
        wanted.extend(places.map(|path| (path, purpose)));
    }
    if rustix::process::geteuid().is_root() {
        wanted.push((ROOTS_CACHES.into(), Purpose::Caches));
    }
    // Some keep a program's folder on a larger disk, or among their dotfiles.
    let shared = wanted.iter().flat_map(|(folder, _)| paths_in(folder));
    let linked = Vec::from_iter(shared.filter(|path| is_known(path) && path.is_symlink()));
    wanted.extend(home.into_iter().flat_map(Search::at_home));
    let named = STORES.split(' ').filter_map(|name| path_in(env, name));
    wanted.extend(linked.into_iter().chain(named).map(|path| (path, Purpose::Toolchain)));
    let go = value(env, "GOPATH").into_iter().flat_map(std::env::split_paths);
    wanted.extend(go.filter(|path| path.is_absolute()).map(|path| (path, Purpose::Packages)));

    let mut search = Search { stores: Stores::default(), depends_on };
    for (given, purpose) in wanted {
        let Some(path) =
            mounts.resolve(&given, true).ok().filter(|it| !it.escaped).map(|it| it.path)
        else {
            continue;
        };
        let is_outside = mounts.find(&path).is_none_or(|mount| mount.zone == Zone::Outside);
        let is_a_system = SYSTEM.split(' ').chain(["/usr/local"]).any(|it| path == Path::new(it));
        if is_outside && !is_a_system && !holds_too_much(&path, home) && !path.is_file() {
            links.follow(&given);
            search.add(path, purpose);
        }
    }
    search.stores
}

fn holds_too_much(path: &Path, home: Option<&Path>) -> bool {
    path.parent().is_none() || path == "/tmp" || home.is_some_and(|home| within(path, home))
}

/// What the programs on `PATH` are likely to need. `real_paths` gives those of some paths.
fn on_the_path(
    env: &Environment,
    real_paths: &mut dyn FnMut(Vec<PathBuf>) -> Vec<PathBuf>,
) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in value(env, "PATH").into_iter().flat_map(std::env::split_paths) {
        if folder.is_absolute() && !SYSTEM.split(' ').any(|system| folder.starts_with(system)) {
            found.extend(installation(&folder));
            for program in real_paths(links_in(&folder).collect()) {
                let bin = program.parent().filter(|folder| folder.ends_with("bin"));
                found.extend(bin.map_or_else(|| vec![program.clone()], installation));
            }
        }
    }
    real_paths(found)
}

/// The value of a variable, unless it is empty.
pub(crate) fn value<'a>(env: &'a Environment, name: &str) -> Option<&'a OsString> {
    let last = env.iter().rev().find(|(own, _)| own == name);
    last.map(|(_, value)| value).filter(|value| !value.is_empty())
}

/// The real path of something that exists, unless a link in the workspace leads to it. A command
/// can turn `.venv` into a link to anywhere. Other links on the way are added to `links`.
pub(crate) fn trusted(mounts: &Mounts, path: &Path, links: &mut Links) -> Option<PathBuf> {
    let real = path.exists().then(|| path.canonicalize().ok())??;
    if real != path {
        mounts.resolve(path, true).ok().filter(|place| !place.escaped)?;
        links.follow(path);
    }
    Some(real)
}

fn path_in(env: &Environment, name: &str) -> Option<PathBuf> {
    value(env, name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Whether a folder is a conda environment, Go or a JDK, and nothing else.
fn is_distribution(prefix: &Path) -> bool {
    ["conda-meta", "pkg/tool", "lib/jvm.cfg"].iter().any(|mark| prefix.join(mark).exists())
}

/// The links that lead out of a folder such as `~/.local/bin`, to where programs really are.
fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let own = folder.ends_with("shims")
        || folder.ends_with(".cargo/bin")
        || folder.parent().is_some_and(is_distribution);
    let entries = (!own)
        .then(|| std::fs::read_dir(folder).ok())
        .flatten()
        .into_iter()
        .flatten()
        .flatten()
        .take(1000);
    let links = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|entry| entry.path());
    links.filter(|link| link.read_link().is_ok_and(|target| target.components().count() > 1))
}

/// The folders that the programs in one folder of `PATH` are likely to need.
fn installation(folder: &Path) -> Vec<PathBuf> {
    if let Some(packages) = folder.parent().filter(|_| folder.ends_with("node_modules/.bin")) {
        return vec![packages.to_owned()];
    }
    let manager =
        folder.ancestors().find(|above| MANAGERS.split(' ').any(|name| above.ends_with(name)));
    let Some(prefix) = folder.parent().filter(|_| manager.is_none() && folder.ends_with("bin"))
    else {
        return vec![manager.unwrap_or(folder).to_owned()];
    };
    if is_distribution(prefix) {
        return vec![prefix.to_owned()];
    }
    // Not the whole prefix, which could be a project or the home folder.
    let shared = (!prefix.ends_with(".local") && prefix.join("lib").is_dir()).then_some("share");
    let parts =
        ["bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"].into_iter().chain(shared);
    parts.map(|part| prefix.join(part)).collect()
}
