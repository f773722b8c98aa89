use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::folder_or_cwd;
use crate::{
    Cx, Effects, Files, Output, Result, Spec, Tool,
    call::spelling::shown,
    search::skipped::{Reason, Skipped},
    store::{Kind, Metadata},
    wording::size,
};

pub(super) struct Ls;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// By default, the working directory.
    path: Option<String>,
    /// How many levels to list, 1 by default.
    #[schemars(range(min = 1))]
    depth: Option<usize>,
}

#[derive(Serialize)]
struct Row {
    name: String,
    kind: Kind,
    /// It is 0 for all but a file, and `None` for something that could not be looked at.
    size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
}

/// A listing stops at this many times what a result can show. The rest of those are saved.
const PAGES: usize = 50;

impl Tool for Ls {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Lists a folder: sorted names with sizes, and `/` after each folder. It \
                           also tells whether a path exists.";
        super::reading_spec::<Args>("ls", description)
            .with_main_argument("path")
            .with_aliases("path", &["directory", "directory_path", "dir", "dir_path", "folder"])
            .with_aliases("depth", &["max_depth"])
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        Ok(Effects::none().read_tree(folder_or_cwd(args.path.as_deref())))
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        cx.files(move |files| list(&args, files)).await
    }
}

fn list(args: &Args, files: &Files) -> Result<Output> {
    let root = files.readable(folder_or_cwd(args.path.as_deref()).as_ref())?;
    let name = files.show(&root);
    let most = files.limits.entries.min(files.limits.output_lines.saturating_mul(PAGES));
    let mut listing =
        Listing { files, rows: Vec::new(), skipped: Skipped::default(), most, full: false };
    match files.mounts().stat(&root).map_err(|error| files.with_path(&root, error))? {
        None => {
            let text = format!("{name} does not exist.");
            return Ok(Output::text(text).with_data(json!({"exists": false, "entries": []})));
        }
        Some(found) if found.kind() != Kind::Folder => {
            listing.rows.push(Row::new(name.clone(), &found))
        }
        Some(_) => listing.folder(&root, "", args.depth.unwrap_or(1))?,
    }

    let Listing { rows, skipped, full, .. } = listing;
    let text = match rows.iter().map(Row::line).collect::<String>() {
        text if text.is_empty() && skipped.hidden == 0 => format!("{name} is empty."),
        text => text,
    };
    let stopped =
        full.then(|| format!("Stopped at {most} entries. List a smaller folder, or less deep."));
    let data = json!({"exists": true, "entries": rows});
    Ok(Output::text(text)
        .with_data(data)
        .with_notes(stopped)
        .with_notes(skipped.notes(files, true)))
}

struct Listing<'a> {
    files: &'a Files,
    rows: Vec<Row>,
    skipped: Skipped,
    /// The most rows to gather, and whether there were more.
    most: usize,
    full: bool,
}

impl Listing<'_> {
    fn folder(&mut self, folder: &Path, prefix: &str, depth: usize) -> Result<()> {
        let entries = match self.files.dir_cache.cached_listing(folder) {
            Some(items) => items.iter().map(|item| item.entry.clone()).collect(),
            None => self.files.entries(folder)?,
        };
        for entry in entries {
            let path = folder.join(entry.name());
            if !self.files.shows(&path, entry.kind() == Kind::Folder) {
                self.skipped.hidden += 1;
                continue;
            }
            self.full |= self.rows.len() >= self.most;
            if self.full {
                break;
            }
            let name = format!("{prefix}{}", shown(entry.name()));
            let found = match (entry.kind(), entry.metadata()) {
                (Kind::Folder, _) => Ok(Some(Metadata::new(Kind::Folder, 0))),
                (_, Some(listed)) => Ok(Some(listed)),
                (_, None) => self.files.mounts().stat(&path),
            };
            self.rows.push(match found {
                Ok(Some(found)) => Row::new(name.clone(), &found),
                // It has gone since the folder was listed.
                Ok(None) => continue,
                Err(_) => Row { name: name.clone(), kind: entry.kind(), size: None, target: None },
            });
            // Nobody who lists a project means the thousands of files in `.git`.
            if entry.kind() == Kind::Folder && depth > 1 && entry.name() != ".git" {
                let listed = self.folder(&path, &(name + "/"), depth - 1);
                self.files.cancel.check()?;
                if let Err(error) = listed {
                    self.skipped.add(Reason::unreadable(&error), &path);
                }
            }
        }
        Ok(())
    }
}

impl Row {
    fn new(name: String, found: &Metadata) -> Row {
        let size = if found.kind() == Kind::File { found.size() } else { 0 };
        let target = found.target().map(|target| shown(target.as_os_str()).into_owned());
        Row { name, kind: found.kind(), size: Some(size), target }
    }

    fn line(&self) -> String {
        let Some(bytes) = self.size else { return format!("{}  (could not be read)\n", self.name) };
        match (self.kind, &self.target) {
            (Kind::Folder, _) => format!("{}/\n", self.name),
            (Kind::File, _) => format!("{}  {}\n", self.name, size(bytes)),
            (_, Some(target)) => format!("{} -> {target}\n", self.name),
            _ => format!("{}  (pipe, socket or device)\n", self.name),
        }
    }
}
