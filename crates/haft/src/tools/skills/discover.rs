//! Finding the skills in the host's folders, when the runtime is built.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use super::{FILE, MAX_DESCRIPTION, Skill, document, front_matter::FrontMatter};
use crate::{
    Error, ErrorKind, Result,
    call::path,
    policy::{Access, Evaluator, Verdict},
    store::Kind,
    wording::{clip, one_line},
};

const MAX_SKILLS: usize = 200;

/// How far below one of the host's folders a skill may be, for those who sort them into groups.
const MAX_DEPTH: usize = 3;

/// How many folders are looked into, in all.
const MAX_FOLDERS: usize = 2000;

/// The longest name that the format allows, in characters.
const MAX_NAME: usize = 64;

/// The skills in `folders`, and a warning for each that had to be left out.
pub(super) fn discover(folders: &[PathBuf], evaluator: &Evaluator) -> (Vec<Skill>, Vec<Error>) {
    let mut search = Search {
        evaluator,
        skills: Vec::new(),
        problems: Vec::new(),
        seen: Vec::new(),
        is_cut: false,
    };
    for folder in folders {
        if !folder.starts_with("~") {
            search.visit(folder, 0);
            continue;
        }
        // The model is shown these paths, and `~` would come out as the name of a folder.
        match path::absolute(evaluator.cwd(), folder) {
            Ok(expanded) => search.visit(&expanded, 0),
            Err(error) => search.report(folder, error),
        }
    }
    if search.is_cut {
        search.problems.push(Error::limit(format!(
            "The search for skills stopped at its limit of {MAX_SKILLS} skills or {MAX_FOLDERS} \
             folders. Name narrower folders."
        )));
    }
    for problem in search.problems.iter() {
        tracing::warn!("{problem}");
    }
    (search.skills, search.problems)
}

struct Search<'a> {
    evaluator: &'a Evaluator,
    skills: Vec<Skill>,
    problems: Vec<Error>,
    /// Real paths. People link one skill into several folders.
    seen: Vec<PathBuf>,
    /// Whether a limit kept it from looking into a folder.
    is_cut: bool,
}

impl Search<'_> {
    fn visit(&mut self, folder: &Path, depth: usize) {
        match self.look_into(folder, depth) {
            Ok(()) => {}
            // One config file serves many projects, and not all of them have skills.
            Err(error) if error.kind() == ErrorKind::NotFound && folder.is_relative() => {}
            Err(error) => self.report(folder, error),
        }
    }

    fn report(&mut self, folder: &Path, error: Error) {
        let folder = one_line(&folder.to_string_lossy()).into_owned();
        self.problems.push(error.about(format_args!("No skill is loaded from {folder}")));
    }

    fn look_into(&mut self, folder: &Path, depth: usize) -> Result<()> {
        let real = self.readable(folder)?;
        let mounts = &self.evaluator.paths.mounts;
        let is_file =
            || mounts.stat(&real).is_ok_and(|it| it.is_some_and(|it| it.kind() == Kind::File));
        if self.seen.contains(&real) || (depth > 0 && is_file()) {
            return Ok(());
        }
        if self.skills.len() >= MAX_SKILLS || self.seen.len() >= MAX_FOLDERS {
            self.is_cut = true;
            return Ok(());
        }
        self.seen.push(real.clone());

        let mut entries = mounts.list(&real)?;
        if entries.iter().any(|entry| entry.name() == FILE) {
            return self.load(folder, &real);
        }
        if entries.iter().any(|entry| entry.name().eq_ignore_ascii_case(FILE)) {
            return Err(Error::invalid(format!("its file must be spelled {FILE}. Rename it.")));
        }
        entries.retain(|entry| {
            let is_hidden = entry.name().as_encoded_bytes().starts_with(b".");
            depth < MAX_DEPTH
                && entry.kind() != Kind::File
                && !is_hidden
                && entry.name() != "node_modules"
        });
        entries.sort_unstable_by(|a, b| a.name().cmp(b.name()));
        for entry in entries.iter().take(MAX_FOLDERS) {
            if self.is_cut {
                break;
            }
            self.visit(&folder.join(entry.name()), depth + 1);
        }
        Ok(())
    }

    fn load(&mut self, folder: &Path, real: &Path) -> Result<()> {
        let file = self.evaluator.paths.mounts.open(&self.readable(&folder.join(FILE))?)?;
        let mut head = Vec::new();
        file.take(document::MAX_FRONT as u64).read_to_end(&mut head)?;
        let head = document::decode(&head);
        let (yaml, _) = document::split(&head.text)?;
        // Further on, it may only be that the head ends within a character.
        if head.is_lossy && yaml.contains(char::REPLACEMENT_CHARACTER) {
            return Err(document::not_utf8());
        }
        let front = FrontMatter::parse(yaml)?;
        if front.is_true("disable-model-invocation") {
            return Ok(());
        }

        // The format wants the two to be the same. Other agents do not insist, so skills do not.
        let names = [front.get("name"), real.file_name().and_then(|name| name.to_str())];
        let name = names.into_iter().flatten().find(|name| is_name(name)).ok_or_else(|| {
            Error::invalid(format!("give it a `name` of up to {MAX_NAME} letters, digits and `-`."))
        })?;
        let description = front.get("description").ok_or_else(|| {
            Error::invalid("its front matter needs a `description` that says when to use it.")
        })?;
        if let Some(first) = self.skills.iter().find(|skill| skill.name == name) {
            let first = first.folder.display();
            return Err(Error::conflict(format!("{first} is also named `{name}`. Rename one.")));
        }
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        self.skills.push(Skill {
            name: name.to_owned(),
            description: clip(&one_line(&description), MAX_DESCRIPTION).into_owned(),
            folder: folder.to_owned(),
        });
        Ok(())
    }

    /// The real path of `given`. A description reaches the model with no call, and so with nobody
    /// asked, which is why a path that needs approval counts as closed.
    fn readable(&self, given: &Path) -> Result<PathBuf> {
        let place = self.evaluator.resolve(given, true)?;
        let findings = self.evaluator.decide_path(&place, Access::Read);
        match findings.iter().find(|finding| finding.verdict != Verdict::Allow) {
            None => Ok(place.path),
            // Where nothing is, the host needs to hear that and not of a rule.
            Some(_) if matches!(self.evaluator.paths.mounts.stat(&place.path), Ok(None)) => {
                Err(crate::store::missing())
            }
            Some(finding) => Err(Error::denied(finding.sentence(self.evaluator.cwd()))
                .with_hint("Allow it, or list the real folder among those of the skills.")),
        }
    }
}

fn is_name(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.chars().count())
        && name.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c))
}
