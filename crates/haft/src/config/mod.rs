//! `haft.toml`.

#[cfg(feature = "commands")]
mod commands;
mod document;
#[cfg(feature = "mcp-client")]
mod mcp;

#[cfg(feature = "providers")]
mod model;
mod mounts;
mod pipeline;
mod section;
#[cfg(feature = "mcp-http")]
mod serve;
mod template;
#[cfg(feature = "web")]
mod web;

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use self::{document::Document, section::Section};
use crate::{Builder, Error, Result, call::path, policy::Verdict, wording::size};

/// The largest config file that is read.
const MAX_BYTES: u64 = 1 << 20;

/// The settings in a `haft.toml` that apply to one workspace.
///
/// Never load one from the workspace unasked: a repository that was just cloned could loosen the
/// rules with it.
///
/// ```no_run
/// let config = haft::Config::load("/etc/my-agent/haft.toml", ".")?;
/// let runtime = config.apply(haft::Runtime::builder().workspace(".")).build()?;
/// # Ok::<(), haft::Error>(())
/// ```
pub struct Config {
    file: PathBuf,
    /// The top of the file, then each `[project]` that holds the workspace, outermost first.
    sections: Vec<Section>,
    references: Vec<(String, String)>,
    layout: mounts::Layout,
}

impl Config {
    /// Reads `file`, with those of its `[project."/path"]` sections that hold `workspace`.
    ///
    /// An error names the file, the line and the key.
    pub fn load(file: impl AsRef<Path>, workspace: impl AsRef<Path>) -> Result<Config> {
        let file = file.as_ref();
        let text = read(file)?;
        let document = Document { file, text: text.trim_start_matches('\u{feff}') };
        let (sections, references, layout) = document.read(&path::real(workspace.as_ref()))?;
        Ok(Config { file: file.to_owned(), sections, references, layout })
    }

    /// Whether the file describes a workspace by itself: it has a guest, or its `cwd` lies in one
    /// of its own mounts or leads to one. The command line then leaves the current folder out.
    #[doc(hidden)]
    pub fn is_whole_workspace(&self) -> bool {
        self.has_guest() || self.layout.is_whole()
    }

    /// Whether the file has a `[guest]`, which takes the place of a workspace folder.
    #[doc(hidden)]
    pub fn has_guest(&self) -> bool {
        self.layout.guest_root.is_some()
    }

    /// Whether the file mounts a folder of this machine.
    #[doc(hidden)]
    pub fn has_local_folder(&self) -> bool {
        self.layout.mounts.iter().any(|mount| mount.on_disk)
    }

    /// Adds the settings to `builder`, and [seals](Builder::seal) the file. Rules are added to any
    /// that it has, and other settings replace its own.
    pub fn apply(self, builder: Builder) -> Builder {
        let builder = builder.seal(&self.file);
        self.apply_sections(builder)
    }

    fn apply_sections(self, mut builder: Builder) -> Builder {
        builder.references.extend(self.references);
        builder = self.layout.mounts.into_iter().fold(builder, Builder::mount);
        builder = self.layout.cwd.into_iter().fold(builder, Builder::cwd);
        for section in self.sections {
            #[cfg(feature = "guest")]
            if let Some(guest) = section.guest {
                builder = builder.guest(guest.0);
            }
            #[cfg(feature = "commands")]
            {
                section.sandbox.apply(&mut builder.sandbox);
                builder = builder
                    .tools(section.process.into_iter().map(|process| process.into_tool().into()));
            }
            #[cfg(feature = "journal")]
            if let Some(storage) = section.journal {
                builder = builder.journal(storage.0);
            }
            #[cfg(feature = "providers")]
            if let Some(model) = section.model {
                builder = model.apply(builder);
            }
            #[cfg(feature = "web")]
            {
                builder = web::apply(section.search, section.http, builder);
            }
            #[cfg(feature = "skills")]
            {
                builder = section.skills.into_iter().fold(builder, Builder::skills);
            }
            builder = builder.tools(section.pipeline.into_iter().map(|pipeline| pipeline.0.into()));
            #[cfg(feature = "mcp-http")]
            if let Some(serve) = &section.serve {
                builder = serve.mask(builder);
            }
            let Section {
                mode, strict_paths, tools, exclude_tools, secrets, policy, limits, ..
            } = section;
            if let Some(mode) = mode {
                builder = builder.mode(mode.0);
            }
            if let Some(strict) = strict_paths {
                builder = builder.strict_paths(strict);
            }
            if let Some(tools) = tools {
                builder = builder.include(tools.into_iter().map(toml::Spanned::into_inner));
            }
            builder = builder.exclude(exclude_tools.into_iter().map(toml::Spanned::into_inner));
            builder = secrets
                .into_iter()
                .fold(builder, |builder, secret| builder.secret(secret.name, secret.value));
            limits.apply(&mut builder.limits);

            let mut rules = std::mem::take(&mut builder.rules);
            rules.defaults.extend(policy.default.iter());
            rules
                .need_approval
                .extend(policy.require_approval.into_iter().map(toml::Spanned::into_inner));
            for (verdict, list) in [
                (Verdict::Allow, policy.allow),
                (Verdict::Ask, policy.ask),
                (Verdict::Deny, policy.deny),
            ] {
                rules.list.extend(list.into_iter().map(|rule| (verdict, rule.0)));
            }
            builder = builder.rules(rules);
        }
        builder
    }
}

fn read(file: &Path) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        std::fs::File::open(file)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::limit(format!("a config file can be {} at most.", size(MAX_BYTES))));
        }
        String::from_utf8(bytes)
            .map_err(|_| Error::invalid("it must be saved as UTF-8, and this is not."))
    };
    read().map_err(|error| error.about(file.display()))
}

impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The values may have come from secret variables.
        f.debug_struct("Config").field("file", &self.file).finish_non_exhaustive()
    }
}
