//! `haft.toml`.

#[cfg(feature = "commands")]
mod commands;
mod document;
#[cfg(feature = "guest")]
mod guest;
mod limits;
#[cfg(feature = "mcp-client")]
mod mcp;

#[cfg(feature = "providers")]
mod model;
mod mounts;
mod pipeline;
mod policy;
mod scopes;
mod section;
#[cfg(feature = "mcp-http")]
mod serve;
mod template;
mod values;
mod variables;
#[cfg(feature = "web")]
mod web;

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use self::{document::Document, section::Section};
use crate::{Builder, Error, Result, call::path, wording::size};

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
    /// Names of tools and groups that must exist, each with the place where the file has it.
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
        scopes::read(&Document::new(file, &text), &path::real(workspace.as_ref()))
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

    /// The names in the file's `tools` and `exclude_tools`, those of its tokens too.
    #[doc(hidden)]
    pub fn tool_choices(&self) -> Vec<String> {
        let choices = self.sections.iter().flat_map(Section::tool_choices);
        let names = choices.map(|(_, name)| name);
        #[cfg(feature = "mcp-http")]
        let names = names.chain(
            self.sections.iter().flat_map(|it| &it.serve).flat_map(serve::Serve::tool_choices),
        );
        names.map(|name| name.get_ref().clone()).collect()
    }

    /// Adds the settings to `builder`, and [seals](Builder::seal) the file. Rules are added to any
    /// that it has, and other settings replace its own.
    pub fn apply(self, builder: Builder) -> Builder {
        let mut builder = builder.seal(&self.file);
        builder.references.extend(self.references);
        for mount in self.layout.mounts {
            builder = builder.mount(mount);
        }
        if let Some(cwd) = self.layout.cwd {
            builder = builder.cwd(cwd);
        }
        for section in self.sections {
            builder = section.apply(builder);
        }
        builder
    }
}

/// The text of a file in UTF-8, or in UTF-16 with a byte-order mark, as PowerShell writes it.
fn read(file: &Path) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        std::fs::File::open(file)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::limit(format!("a config file can be {} at most.", size(MAX_BYTES))));
        }
        let (text, _, is_lossy) = encoding_rs::UTF_8.decode(&bytes);
        if is_lossy || text.contains('\0') {
            return Err(Error::invalid("it must be saved as UTF-8, and this is not."));
        }
        Ok(unfenced(&text.replace("\r\n", "\n").replace('\r', "\n")))
    };
    read().map_err(|error| error.about(file.display()))
}

/// Leaves out the Markdown code fence around all of `text`, which comes along when it is copied
/// from a README. The lines keep their numbers.
fn unfenced(text: &str) -> String {
    let mut lines: Vec<&str> = text.split('\n').collect();
    let has_text = |line: &&str| !line.trim().is_empty();
    let ends = [lines.iter().position(has_text), lines.iter().rposition(has_text)];
    for at in ends.into_iter().flatten() {
        if lines[at].trim_start().starts_with("```") {
            lines[at] = "";
        }
    }
    lines.join("\n")
}

impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The values may have come from secret variables.
        f.debug_struct("Config").field("file", &self.file).finish_non_exhaustive()
    }
}
