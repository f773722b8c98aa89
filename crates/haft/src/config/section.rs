//! The keys of a config file, which a `[project]` section has too.

use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;

use super::{
    limits::LimitKeys,
    mounts::MountKeys,
    pipeline::{self, Pipeline},
    policy::{Access, Policy},
    values::{Secret, Word},
};
use crate::{Builder, policy::Mode};

/// Declares [`Section`], with the keys that every build has and those of each feature.
///
/// A feature's key is an `Option` or a `Vec`, and comes with the function that adds one value of it
/// to a [`Builder`]. Without the feature, the key is unknown.
macro_rules! section {
    ($(#[$gate:meta] { $($key:ident: $type:ty => $add:expr,)+ })+) => {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct Section {
            mode: Option<Word<Mode>>,
            strict_paths: Option<bool>,
            pub(super) cwd: Option<Spanned<PathBuf>>,
            pub(super) mount: Vec<Spanned<MountKeys>>,
            tools: Option<Vec<Spanned<String>>>,
            exclude_tools: Vec<Spanned<String>>,
            secrets: Vec<Secret>,
            pub(super) policy: Policy,
            limits: LimitKeys,
            pipeline: Vec<Pipeline>,
            $($(#[$gate] pub(super) $key: $type,)+)+
        }

        impl Section {
            /// Adds all but the mounts and `cwd`, which the sections settle together.
            pub(super) fn apply(self, mut builder: Builder) -> Builder {
                $($(#[$gate] {
                    builder = self.$key.into_iter().fold(builder, $add);
                })+)+
                builder = self.pipeline.into_iter().fold(builder, pipeline::add);
                if let Some(strict) = self.strict_paths {
                    builder = builder.strict_paths(strict);
                }
                for secret in self.secrets {
                    builder = builder.secret(secret.name, secret.value);
                }
                self.limits.apply(&mut builder.limits);
                let Section { mode, tools, exclude_tools, policy, .. } = self;
                Access { mode, tools, exclude_tools, policy }.apply(builder)
            }
        }
    };
}

// They are added in this order, which is also the order of their tools.
section! {
    #[cfg(feature = "guest")] {
        guest: Option<super::guest::Guest> => super::guest::add,
    }
    #[cfg(feature = "commands")] {
        sandbox: Option<super::commands::Sandbox> => super::commands::add_sandbox,
        process: Vec<super::commands::Process> => super::commands::add_process,
    }
    #[cfg(feature = "journal")] {
        journal: Option<Word<crate::journal::Storage>> => |builder, Word(it)| builder.journal(it),
    }
    #[cfg(feature = "providers")] {
        model: Option<super::model::Model> => super::model::add,
    }
    #[cfg(feature = "web")] {
        search: Option<super::web::Search> => super::web::add_search,
        http: Vec<super::web::Http> => super::web::add_http,
        user_agent: Option<String> => Builder::user_agent,
    }
    #[cfg(feature = "skills")] {
        skills: Vec<PathBuf> => Builder::skills,
    }
    #[cfg(feature = "mcp-client")] {
        // One client serves many runtimes, so the host asks for the servers itself.
        mcp: Option<super::mcp::Table> => |builder, _| builder,
    }
    #[cfg(feature = "mcp-http")] {
        serve: Option<super::serve::Serve> => super::serve::mask_tokens,
    }
}

impl Section {
    /// The names in `tools` and `exclude_tools`, each with its key.
    pub(super) fn tool_choices(&self) -> impl Iterator<Item = (&'static str, &Spanned<String>)> {
        let included = self.tools.iter().flatten().map(|name| ("tools", name));
        included.chain(self.exclude_tools.iter().map(|name| ("exclude_tools", name)))
    }

    /// The tools and groups that must exist, each with its key.
    pub(super) fn references(&self) -> impl Iterator<Item = (&'static str, &Spanned<String>)> {
        let is_literal = |name: &&Spanned<String>| !name.get_ref().contains(['*', '?', '[', '{']);
        let approved = self.policy.require_approval.iter().filter(is_literal);
        self.tool_choices().chain(approved.map(|name| ("policy.require_approval", name)))
    }
}
