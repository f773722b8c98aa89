//! Telling the config that makes git run nothing from all the rest.

use gix_config::{
    File,
    file::{Metadata, init},
};

/// Each section, with the keys in it that name no program and no other file. With no keys, none does.
const HARMLESS: [(&str, &str); 17] = [
    ("advice", ""),
    ("branch", ""),
    ("color", ""),
    ("commit", "gpgsign verbose"),
    (
        "core",
        "abbrev autocrlf bare eol filemode ignorecase logallrefupdates precomposeunicode quotepath \
        repositoryformatversion safecrlf sparsecheckout sparsecheckoutcone symlinks worktree",
    ),
    ("extensions", ""),
    ("gc", "auto"),
    ("index", ""),
    ("init", "defaultbranch"),
    ("lfs", "repositoryformatversion"),
    ("maintenance", "auto"),
    ("pull", "ff rebase"),
    ("push", "autosetupremote default"),
    ("receive", "denycurrentbranch"),
    ("remote", "fetch mirror partialclonefilter promisor prune push pushurl tagopt url"),
    ("submodule", "active branch url"),
    ("user", ""),
];

/// Whether `config` is the text of a config file, and has only settings that are known to be harmless.
pub(crate) fn is_harmless(config: &[u8]) -> bool {
    let Ok(file) = File::from_bytes_no_includes(config, Metadata::api(), init::Options::default())
    else {
        return false;
    };
    file.sections().all(|section| {
        let name = section.header().name();
        let known = HARMLESS.iter().find(|(own, _)| name.eq_ignore_ascii_case(own.as_bytes()));
        section.value_names().all(|key| {
            known.is_some_and(|(_, keys)| {
                keys.is_empty() || keys.split(' ').any(|own| key.eq_ignore_ascii_case(own))
            })
        })
    })
}
