//! What a call has been allowed so far.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{
    Effect, Extent,
    call::path::within,
    policy::{Access, Question, ResolvedEffect},
    store::Version,
};

/// The versions of files that a plan was made from, with `None` for one that did not exist.
pub(crate) type ExpectedVersions = BTreeMap<PathBuf, Option<Version>>;

#[derive(Clone, Default)]
pub(crate) struct Grant {
    pub(crate) effects: Vec<ResolvedEffect>,
    /// In a guest, whose effects come with no routes, their paths as the tool gave them.
    pub(crate) spellings: Vec<PathBuf>,
    /// The questions to which a reviewer has said yes.
    pub(crate) approved: Vec<Question>,
    /// The files as the reviewer saw them. The call's first change is refused if they differ.
    pub(crate) versions: ExpectedVersions,
    /// Whether the host itself makes the call, which settles every question.
    pub(crate) is_the_hosts: bool,
}

impl Grant {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Effect> {
        self.effects.iter().map(|resolved| &resolved.effect)
    }

    /// The effects' paths as the tool gave them, with any links.
    pub(crate) fn given_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.effects.iter().filter_map(|it| Some(&it.route.as_ref()?.0)).chain(&self.spellings)
    }

    pub(crate) fn has(&self, effect: &Effect) -> bool {
        self.iter().any(|granted| granted == effect)
    }

    /// Whether some effect reaches `path`. One that writes it may also read it.
    pub(super) fn covers(&self, path: &Path, access: Access) -> bool {
        let allows =
            |effect: &&Effect| access == Access::Read || matches!(effect, Effect::Write { .. });
        self.iter().filter(allows).filter_map(Effect::files).any(|(root, extent)| match extent {
            Extent::File => root == path,
            _ => within(root, path),
        })
    }

    pub(crate) fn settles(&self, question: &Question) -> bool {
        self.is_the_hosts || self.approved.iter().any(|approved| approved.settles(question))
    }
}
