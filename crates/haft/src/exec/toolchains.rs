//! What a command can read apart from the workspace: the system, and the user's toolchains.

use std::{
    ffi::OsString,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use parking_lot::Mutex;

use super::{Cache, environment::value, links::Links};
use crate::{call::path::within, store::Mounts};

const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix /snap /gnu /home/linuxbrew \
    /run/current-system /var/lib/dpkg /var/lib/rpm /sys/devices/system";

/// Folders that version managers keep to themselves, in the home folder or wherever `PATH` leads.
const MANAGERS: &str = ".rustup .pyenv .nvm .volta .sdkman .asdf .rbenv .rvm .ghcup .opam .bun .deno .dotnet \
    .jdks .conda/envs miniconda3 anaconda3 miniforge3 micromamba .local/pipx .local/share/pipx .local/share/uv \
    .local/share/mise .local/share/fnm .local/share/pnpm .config/mise .tool-versions";

/// The user's identity and habits in git, but not their credentials.
const GIT_FILES: &str = ".gitconfig .config/git/config .config/git/ignore .config/git/attributes";

/// Variables that name a toolchain's folder, or a file that it needs.
const HOMES: &str = "RUSTUP_HOME JAVA_HOME GOROOT DOTNET_ROOT VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT NVM_DIR \
    VOLTA_HOME GIT_CONFIG_GLOBAL SSL_CERT_FILE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS";

/// Secrets that lie among the things above, and that root at least could read.
const SYSTEM_SECRETS: &str =
    "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/ssh";
const CACHE_SECRETS: [(&str, &str); 4] = [
    ("cargo", "credentials"),
    ("cargo", "credentials.toml"),
    ("gradle", "gradle.properties"),
    ("maven", "settings-security.xml"),
];

pub(super) struct Toolchains {
    /// Real paths that exist, in order, and none within another.
    pub(super) readable: Vec<PathBuf>,
    pub(super) links: Links,
    pub(super) caches: Vec<Cache>,
    pub(super) secrets: Vec<PathBuf>,
}

/// The real path of something that exists, unless a link in the workspace leads to it. A command
/// can turn `.venv` into a link to anywhere. Other links on the way are added to `links`.
pub(super) fn trusted(mounts: &Mounts, path: &Path, links: &mut Links) -> Option<PathBuf> {
    let real = path.exists().then(|| path.canonicalize().ok())??;
    if real != path {
        mounts.resolve(path, true).ok().filter(|place| !place.escaped)?;
        links.follow(path);
    }
    Some(real)
}

pub(super) fn find(env: &[(OsString, OsString)], mounts: &Mounts) -> Toolchains {
    let variable = |name: &str| path_in(env, name);
    let home = variable("HOME")
        .map(|home| crate::call::path::real(&home))
        .filter(|home| home.parent().is_some());
    let in_home = |name: &str| home.as_ref().map(|home| home.join(name));

    let caches = [
        ("cache", in_home(".cache"), false),
        ("cargo", variable("CARGO_HOME").or(in_home(".cargo")), true),
        ("npm", in_home(".npm"), true),
        ("maven", in_home(".m2"), true),
        ("gradle", in_home(".gradle"), true),
        ("go", variable("GOPATH").or(in_home("go")).map(|go| go.join("pkg")), true),
    ];
    let Installed { mut readable, mut links } = remembered(env, home.as_deref(), mounts);
    let caches = caches.into_iter().filter_map(|(name, path, layered)| {
        let given = path?;
        let path = mounts.resolve(&given, true).ok().filter(|place| !place.escaped)?.path;
        if path != given {
            links.follow(&given);
        }
        Some(Cache { name, path, layered })
    });
    let caches: Vec<Cache> = caches.collect();
    let in_cache = |name: &str, file: &str| {
        caches.iter().find(|cache| cache.name == name).map(|cache| cache.path.join(file))
    };
    let mut secrets: Vec<PathBuf> = SYSTEM_SECRETS.split(' ').map(PathBuf::from).collect();
    secrets.extend(CACHE_SECRETS.into_iter().filter_map(|(cache, file)| in_cache(cache, file)));
    // One that cannot be read here is hidden too: a command may have more rights to it than we do.
    let has_password =
        |file: &PathBuf| std::fs::read(file).map_or(true, |text| text.contains_str("<password>"));
    secrets.extend(in_cache("maven", "settings.xml").filter(has_password));

    readable.retain(|path| {
        let layered = caches.iter().any(|cache| cache.layered && within(&cache.path, path));
        !layered
            && path.parent().is_some()
            && !home.as_ref().is_some_and(|home| within(path, home))
            && path != "/tmp"
    });
    readable.sort();
    readable.dedup_by(|later, earlier| within(earlier, later));
    Toolchains { readable, links, caches, secrets }
}

#[derive(Clone, Default)]
struct Installed {
    readable: Vec<PathBuf>,
    links: Links,
}

/// [`search`] looks at hundreds of paths, so it runs again only when a folder that it depends on
/// has changed.
fn remembered(env: &[(OsString, OsString)], home: Option<&Path>, mounts: &Mounts) -> Installed {
    static LAST: Mutex<Option<(u64, Installed)>> = Mutex::new(None);

    let in_home = ["", ".config", ".config/git", ".conda", ".local", ".local/share"];
    let in_home = in_home.into_iter().filter_map(|name| Some(home?.join(name)));
    let named =
        HOMES.split(' ').chain(["PATH", "XDG_CONFIG_HOME"]).filter_map(|name| value(env, name));
    let mut key = DefaultHasher::new();
    for path in named.flat_map(std::env::split_paths).chain(in_home).chain(["/".into()]) {
        let stamp =
            path.metadata().ok().map(|found| (found.ino(), found.ctime(), found.ctime_nsec()));
        (path, stamp).hash(&mut key);
    }
    for mount in mounts.workspace() {
        mount.path.hash(&mut key);
    }

    let key = key.finish();
    let mut last = LAST.lock();
    last.take_if(|(own, _)| *own != key);
    last.get_or_insert_with(|| (key, search(env, home, mounts))).1.clone()
}

fn search(env: &[(OsString, OsString)], home: Option<&Path>, mounts: &Mounts) -> Installed {
    let mut links = Links::default();
    if let Some(home) = path_in(env, "HOME") {
        links.follow(&home);
    }
    let mut trusted = |path: &Path| trusted(mounts, path, &mut links);
    let variable = |name: &str| path_in(env, name);
    let in_home = |name: &str| home.map(|home| home.join(name));
    let mut found: Vec<PathBuf> = SYSTEM.split(' ').map(PathBuf::from).collect();
    found.extend(MANAGERS.split(' ').chain(GIT_FILES.split(' ')).filter_map(in_home));
    found.extend(HOMES.split(' ').filter_map(variable));
    found.extend(
        variable("XDG_CONFIG_HOME")
            .into_iter()
            .flat_map(|dir| ["git/config", "git/ignore"].map(|file| dir.join(file))),
    );
    for folder in value(env, "PATH").into_iter().flat_map(std::env::split_paths) {
        if folder.is_absolute() && !SYSTEM.split(' ').any(|system| folder.starts_with(system)) {
            found.extend(installation(&folder));
            let programs = links_in(&folder).filter_map(|link| trusted(&link));
            found.extend(programs.flat_map(|program| {
                program
                    .parent()
                    .filter(|folder| folder.ends_with("bin"))
                    .map_or_else(|| vec![program.clone()], installation)
            }));
        }
    }

    let readable = found.iter().filter_map(|path| trusted(path)).collect();
    Installed { readable, links }
}

fn path_in(env: &[(OsString, OsString)], name: &str) -> Option<PathBuf> {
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
