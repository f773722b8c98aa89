//! What a running call can turn out to need approval for.

use std::path::Path;

use crate::{
    Files,
    journal::Loss,
    policy::{Answer, Finding, Question, Verdict},
};

#[derive(Clone)]
pub(super) enum Need {
    /// To destroy something for good.
    Loss(Loss),
    /// To use a path that the policy asks about.
    Access(Question),
}

impl Need {
    pub(super) fn question(&self) -> Question {
        match self {
            Need::Loss(loss) => loss.question(),
            Need::Access(question) => question.clone(),
        }
    }

    pub(super) fn is_met(&self, files: &Files) -> bool {
        match self {
            Need::Loss(loss) => files.may_lose(loss),
            Need::Access(question) => files.grant.settles(question),
        }
    }

    pub(super) fn describe(&self, cwd: &Path) -> String {
        match self {
            Need::Loss(loss) => loss.describe(cwd),
            Need::Access(question) => {
                Finding { verdict: Verdict::Ask, question: question.clone() }.sentence(cwd)
            }
        }
    }

    /// Whether it still matters, as it does not if the files have gone. It blocks.
    pub(super) fn still_stands(&self, files: &Files) -> bool {
        match self {
            Need::Loss(loss) => {
                loss.files.iter().any(|file| !matches!(files.mounts().stat(&file.path), Ok(None)))
            }
            Need::Access(_) => true,
        }
    }
}

/// What one call's command has needed with nobody to ask.
#[derive(Default)]
pub(super) struct Unattended {
    /// What has been taken from the journal.
    pub(super) answers: Vec<(Question, Answer)>,
    /// What was approved is among these, since that approval is now used up.
    pub(super) needs: Vec<Question>,
    /// How many times a command has tried for something that nobody has approved.
    pub(super) refusals: usize,
}
