//! `activate_skill`

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{FILE, MAX_DESCRIPTION, Skill, document};
use crate::{
    Cx, Effects, Error, ErrorKind, Files, Output, Result, SharedTool, Spec, Tool,
    call::path,
    store::Kind,
    wording::{self, clip},
};

/// How many bytes of the tool's description the skills' descriptions share.
const MAX_CATALOG: usize = 8000;

/// The largest `SKILL.md`.
const MAX_BYTES: usize = 1 << 20;

/// How many of a skill's files are named, and how many of its folders are looked into for them.
const MAX_LISTED: usize = 50;

/// The tool, which is listed only if there are `skills`.
pub(crate) fn tool(skills: Vec<Skill>) -> SharedTool {
    SharedTool::new(Activate { skills })
}

struct Activate {
    /// No two have the same name.
    skills: Vec<Skill>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    name: String,
}

impl Tool for Activate {
    type Args = Args;

    fn spec(&self) -> Spec {
        // Not in the guidance, which many MCP clients never show to their model.
        let description =
            format!("Loads the instructions of a skill. Skills:{}", catalog(&self.skills));
        let mut spec = Spec::new::<Args>("activate_skill", description)
            .with_category("skills")
            .with_guidance("When a skill fits the task, activate it first and follow it.")
            .with_aliases("name", &["skill", "skill_name"])
            .with_read_only(true)
            .with_idempotent(true);
        spec.ready = !self.skills.is_empty();
        spec
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        let folder = &self.find(&args.name)?.folder;
        Ok(Effects::none().read(folder.join(FILE)).read_tree(folder))
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        let Skill { name, folder, .. } = self.find(&args.name)?;
        let name = name.clone();
        let folder = folder.clone();
        cx.files(move |files| activate(&name, &folder, files)).await
    }
}

impl Activate {
    fn find(&self, name: &str) -> Result<&Skill> {
        let exact = self.skills.iter().find(|skill| skill.name == name);
        let alike = || self.skills.iter().find(|skill| wording::same_name(&skill.name, name));
        exact.or_else(alike).ok_or_else(|| {
            let names: Vec<&str> = self.skills.iter().map(|skill| &*skill.name).collect();
            Error::not_found(wording::unknown("skill", name, &names))
        })
    }
}

/// A line for each skill. When there is too much, the longest descriptions give way first.
fn catalog(skills: &[Skill]) -> String {
    let clipped = |chars| skills.iter().map(move |skill| clip(&skill.description, chars));
    let mut chars = MAX_DESCRIPTION;
    while chars > 0 && clipped(chars).map(|text| text.len()).sum::<usize>() > MAX_CATALOG {
        chars = chars * 7 / 8;
    }
    let lines = skills.iter().zip(clipped(chars));
    lines.map(|(skill, description)| format!("\n- {}: {description}", skill.name)).collect()
}

fn activate(name: &str, folder: &Path, files: &Files) -> Result<Output> {
    let show = |path: &Path| path::show(files.evaluator.cwd(), path);
    let file = folder.join(FILE);
    let about = |error: Error| error.about(show(&file));
    let decoded = document::decode(&files.open(&file)?.read_all(MAX_BYTES).map_err(about)?);
    let (_, body) = document::split(&decoded.text).map_err(about)?;

    let (paths, is_all) = resources(folder, files);
    let folder = show(folder);
    let paths = Vec::from_iter(paths.iter().map(|path| show(path)));
    // These come first, so that they survive if a long body is cut.
    let mut text = format!("The skill `{name}` is in {folder}, where its relative paths start.\n");
    if !paths.is_empty() {
        let more = if is_all { "" } else { "\nThere are more. List the folder to see them." };
        text += &format!("Read its files only as you need them:\n{}{more}\n", paths.join("\n"));
    } else if !is_all {
        text += "Its files could not all be listed. List the folder to see them.\n";
    }
    let data = json!({"name": name, "folder": folder, "files": paths, "body": body});
    let note = decoded.is_lossy.then_some("SKILL.md is not UTF-8, so some characters are lost.");
    Ok(Output::text(format!("{text}\n{body}")).with_data(data).with_notes(note.map(String::from)))
}

/// The skill's other files that the policy shows, nearest first, and whether that is all of them.
fn resources(root: &Path, files: &Files) -> (Vec<PathBuf>, bool) {
    let mut found = Vec::new();
    let mut folders = VecDeque::from([root.to_owned()]);
    let mut is_all = true;
    for _ in 0..MAX_LISTED {
        let Some(folder) = folders.pop_front() else { break };
        let entries = match files.list(&folder) {
            Ok(entries) => entries,
            // What the policy hides is none of the skill's files.
            Err(error) if error.kind() == ErrorKind::Denied => continue,
            // This is no reason to withhold the instructions, but the list must not pass for whole.
            Err(_) => {
                is_all = false;
                continue;
            }
        };
        for entry in entries {
            let name = entry.name().to_string_lossy();
            let path = folder.join(entry.name());
            match entry.kind() {
                _ if name.starts_with('.') || name == "node_modules" || name == "__pycache__" => {}
                Kind::Folder => folders.push_back(path),
                _ if name == FILE && folder == root => {}
                _ if found.len() == MAX_LISTED => return (found, false),
                _ => found.push(path),
            }
        }
    }
    (found, is_all && folders.is_empty())
}
