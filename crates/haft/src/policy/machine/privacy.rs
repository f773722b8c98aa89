//! Telling the user's private things from packages, among the folders that programs keep at home.

use std::{fs::Metadata, os::unix::fs::MetadataExt, path::Path};

use crate::policy::names;

/// A file or a folder that has one of these among the words of its name is private.
const PRIVATE_WORDS: &str = "auth cookie cookies credential credentials daemon history keyring \
    keyrings keys log login logins logs password passwords profile profiles secret secrets security \
    session sessions token tokens";

/// The same for a program's whole folder: those of browsers, mail, desktops, editors, shells, agents
/// and the clients of clouds, which cache what the user has seen and done.
const PRIVATE_PROGRAMS: &str = "1password aws azure bash bitwarden brave bravesoftware chrome chromium \
    claude cliphist codex copilot cursor discord edge emacs epiphany evolution falkon firefox fish \
    gcloud geary gemini gh gnome google haft jetbrains keepassxc kube librewolf mozilla nvim op opera \
    qutebrowser rbw rclone signal slack sso telegram thumbnails thunderbird tracker tracker3 vim \
    vivaldi waterfox zen zsh";

/// What a browser's profile or cache has at its top, and so an Electron program's.
const PROFILE_MARKS: [&str; 10] = [
    "Cache/Cache_Data",
    "Code Cache",
    "Cookies",
    "Default/Cache",
    "Default/Cookies",
    "Local State",
    "Login Data",
    "WebKitCache",
    "cache2",
    "cookies.sqlite",
];

/// The endings of the names of files of settings.
const SETTINGS: [&str; 12] = [
    ".cfg",
    ".conf",
    ".ini",
    ".json",
    ".properties",
    ".toml",
    ".xml",
    ".yaml",
    ".yml",
    "config",
    "env",
    "rc",
];

pub(super) fn has_a_private_name(path: &Path) -> bool {
    has_word(path, PRIVATE_WORDS)
        || path.file_name().is_some_and(|it| names::is_secret(it.as_ref(), false))
}

/// Whether the whole folder of a program that we do not know is private. Programs that keep private
/// things nearly always close theirs to other users, and package managers do not.
pub(super) fn is_a_private_program(path: &Path, found: &Metadata) -> bool {
    found.mode() & 0o077 == 0
        || has_word(path, PRIVATE_PROGRAMS)
        || has_a_private_name(path)
        || (found.is_dir() && is_a_profile(path))
}

pub(super) fn is_a_profile(folder: &Path) -> bool {
    PROFILE_MARKS.iter().any(|mark| folder.join(mark).symlink_metadata().is_ok())
}

/// Whether a file's name is that of settings, among which there may be a credential.
pub(super) fn may_be_settings(path: &Path) -> bool {
    SETTINGS.iter().any(|end| path.as_os_str().as_encoded_bytes().ends_with(end.as_bytes()))
}

fn has_word(path: &Path, words: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut own = name.split(|c: char| !c.is_ascii_alphanumeric());
    own.any(|own| words.split(' ').any(|word| word.eq_ignore_ascii_case(own)))
}
