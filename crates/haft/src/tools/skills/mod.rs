//! Skills: folders of instructions in the Agent Skills format, which a model loads when it needs
//! one.

mod activate;
mod discover;
mod document;
mod front_matter;
mod mount;

use std::path::PathBuf;

pub(super) use self::activate::tool;
use crate::{Builder, Error, Runtime, SharedTool, policy::Evaluator, runtime::builder::Discovery};

/// The file that makes a folder a skill.
const FILE: &str = "SKILL.md";

/// The longest description that the format allows, in characters.
const MAX_DESCRIPTION: usize = 1024;

pub(crate) struct Skill {
    name: String,
    /// On one line, and cut to [`MAX_DESCRIPTION`].
    description: String,
    /// As the host would spell it, so that `strict_paths` accepts it if it accepts that.
    folder: PathBuf,
}

impl Builder {
    /// Adds a skill, or a folder of them, on any mount. If there are any, `activate_skill` is
    /// offered. A local folder outside the workspace is mounted read-only.
    ///
    /// A broken skill is left out, and reported by [`Runtime::skill_problems`].
    pub fn skills(mut self, folder: impl Into<PathBuf>) -> Builder {
        let none = Discovery { folders: Vec::new(), mount: mount::mount_outside, install };
        self.discovery.get_or_insert(none).folders.push(folder.into());
        self
    }
}

impl Runtime {
    /// A warning for each [skill](Builder::skills) that could not be loaded.
    pub fn skill_problems(&self) -> &[Error] {
        self.discovery_problems()
    }
}

/// Gives `tools` an `activate_skill` for the skills in `folders`, and says which were left out.
fn install(folders: &[PathBuf], evaluator: &Evaluator, tools: &mut Vec<SharedTool>) -> Vec<Error> {
    let (skills, problems) = discover::discover(folders, evaluator);
    let tool = tool(skills);
    // It takes the place of the empty one that `tools::all` has.
    tools.retain(|other| other.spec().ready || other.spec().name() != tool.spec().name());
    tools.push(tool);
    problems
}
