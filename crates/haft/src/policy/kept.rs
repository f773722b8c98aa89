//! The answers that outlast their call: for as long as the runtime lives, or for good.
//!
//! What is kept is the question, and not an allow rule. So it settles only what would be asked for
//! the same reason, and lifts no denial: a command may read `.env`, and the `read` tool still not.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Cause, Question, WorkspacePaths};
use crate::{Error, Result, store::Stamp};

const FILE: &str = "rules.json";

/// How many rules a state folder keeps, for all workspaces together.
const MAX_KEPT: usize = 10_000;

/// A rule that [`Answer::Always`](super::Answer::Always) has kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptRule {
    /// The workspace's [identity](crate::store::Mounts::identity).
    workspace: String,
    caller: Arc<str>,
    rule: String,
    pub(crate) question: Question,
}

impl KeptRule {
    /// The rule as the reviewer saw it, such as `net(example.com:443)`.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// Whose calls it holds for.
    pub fn caller(&self) -> &str {
        &self.caller
    }

    /// Whether it opens a secret file, which it does only to commands.
    pub fn is_only_for_commands(&self) -> bool {
        self.question.cause == Cause::Secret
    }

    fn covers(&self, other: &KeptRule) -> bool {
        self.workspace == other.workspace
            && self.caller == other.caller
            && self.question.settles(&other.question)
    }
}

/// The kept rules of a state folder, as one workspace sees them.
pub(crate) struct KeptRules {
    /// With none, they last as long as the runtime.
    state_dir: Option<PathBuf>,
    workspace: String,
    cwd: PathBuf,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    /// The file's, if there was one.
    stamp: Option<Stamp>,
    rules: Vec<KeptRule>,
}

impl KeptRules {
    pub(crate) fn new(paths: &WorkspacePaths) -> KeptRules {
        KeptRules {
            state_dir: paths.state_dir.clone(),
            workspace: paths.mounts.identity(&paths.cwd).escape_ascii().to_string(),
            cwd: paths.cwd.clone(),
            loaded: Mutex::default(),
        }
    }

    /// This workspace's, oldest first. It blocks.
    pub(crate) fn list(&self) -> Result<Vec<KeptRule>> {
        self.refresh()?;
        let loaded = self.loaded.lock();
        Ok(loaded.rules.iter().filter(|it| it.workspace == self.workspace).cloned().collect())
    }

    /// The rules may be of any workspace. It blocks.
    pub(crate) fn add(&self, new: Vec<KeptRule>) -> Result<()> {
        self.change(|rules| {
            for rule in new {
                if !rules.iter().any(|old| old.covers(&rule)) {
                    rules.push(rule);
                }
            }
            if rules.len() > MAX_KEPT {
                return Err(Error::limit(format!("{MAX_KEPT} rules are kept already.")));
            }
            Ok(())
        })
    }

    /// Drops this workspace's rules of that text, whoever they are for. It blocks.
    pub(crate) fn remove(&self, rule: &str) -> Result<()> {
        self.change(|rules| {
            rules.retain(|it| it.workspace != self.workspace || it.rule != rule);
            Ok(())
        })
    }

    /// Reads the file again if it has changed. While it cannot be read, it grants nothing.
    fn refresh(&self) -> Result<()> {
        let Some(file) = self.state_dir.as_ref().map(|dir| dir.join(FILE)) else { return Ok(()) };
        let stamp = Stamp::at(&file);
        if self.loaded.lock().stamp == stamp {
            return Ok(());
        }
        let rules = read(&file).inspect_err(|_| *self.loaded.lock() = Loaded::default())?;
        *self.loaded.lock() = Loaded { stamp, rules };
        Ok(())
    }

    fn change(&self, edit: impl FnOnce(&mut Vec<KeptRule>) -> Result<()>) -> Result<()> {
        let Some(folder) = &self.state_dir else { return edit(&mut self.loaded.lock().rules) };
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let file = folder.join(FILE);
        let turn = File::create(file.with_extension("lock"))?;
        turn.lock()?;
        let mut rules = read(&file)?;
        edit(&mut rules)?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(&serde_json::to_vec_pretty(&rules)?)?;
        new.as_file().sync_data()?;
        new.persist(&file).map_err(io::Error::from)?;
        self.refresh()
    }
}

fn read(file: &Path) -> Result<Vec<KeptRule>> {
    let rules = match fs::read(file) {
        Ok(bytes) => serde_json::from_slice(&bytes).map_err(Error::from),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Err(error) => Err(error.into()),
    };
    rules.map_err(|error| error.about(file.display()))
}

/// All that one caller need not be asked again.
pub(crate) struct Approvals {
    caller: Arc<str>,
    remembered: Mutex<Vec<Question>>,
    kept: Arc<KeptRules>,
}

impl Approvals {
    pub(crate) fn new(caller: Arc<str>, kept: Arc<KeptRules>) -> Approvals {
        Approvals { caller, remembered: Mutex::default(), kept }
    }

    /// Takes in what other processes have kept or forgotten. It blocks.
    pub(crate) fn refresh(&self) {
        if let Err(error) = self.kept.refresh() {
            tracing::warn!(target: "haft", "{error}");
        }
    }

    pub(crate) fn all(&self) -> Vec<Question> {
        let mut all = self.remembered.lock().clone();
        let loaded = self.kept.loaded.lock();
        let is_own =
            |it: &&KeptRule| it.workspace == self.kept.workspace && it.caller == self.caller;
        all.extend(loaded.rules.iter().filter(is_own).map(|it| it.question.clone()));
        all
    }

    pub(crate) fn settle(&self, question: &Question) -> bool {
        self.all().iter().any(|approved| approved.settles(question))
    }

    pub(crate) fn remember(&self, questions: impl IntoIterator<Item = Question>) {
        self.remembered.lock().extend(questions);
    }

    /// What "always" would keep. A loss is asked about each time, since each is another.
    pub(crate) fn to_keep(&self, questions: impl Iterator<Item = Question>) -> Vec<KeptRule> {
        let rule = |question: Question| KeptRule {
            workspace: self.kept.workspace.clone(),
            caller: self.caller.clone(),
            rule: question.subject.rule(&self.kept.cwd),
            question,
        };
        questions.filter(|it| it.cause != Cause::Unrecoverable).map(rule).collect()
    }
}
