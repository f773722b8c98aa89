//! Approvals that are given before their call is made, and perhaps to another process.
//!
//! A ticket is a file among the caller's saved output, which no tool can write. It has the key of
//! each ask that the user was shown, and an approval holds for those and for no other.

use std::{collections::VecDeque, path::PathBuf};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    ErrorKind, Files, Result,
    policy::{Answer, Approver, Ask},
    store::{Expect, Put},
};

/// How many calls' needs are remembered.
const MAX_NEEDY: usize = 256;

/// An ask that the user has been shown. The caller can read its tickets, so it has no preview, which
/// may be of a file that the caller cannot. It has no arguments either, since they are the call's.
#[derive(Deserialize, Serialize)]
struct Shown {
    key: String,
    ask: Value,
}

/// A digest that is the same when the same caller makes the same call.
pub(super) fn digest(caller: &str, tool: &str, arguments: &Value) -> blake3::Hash {
    let mut call = json!([caller, tool, arguments]);
    call.sort_all_objects();
    blake3::hash(call.to_string().as_bytes())
}

/// Its methods block.
#[derive(Clone)]
pub(super) struct Ticket {
    files: Files,
    path: PathBuf,
}

impl Ticket {
    /// Models use their ids again, so the call is a part of the name.
    pub(super) fn new(files: Files, name: &str, call: &blake3::Hash) -> Ticket {
        let name = blake3::keyed_hash(call.as_bytes(), name.as_bytes()).to_hex();
        let path = files.saved.mount.inner(&files.caller.saved).join(format!("{name}.ticket"));
        Ticket { files, path }
    }

    /// Gives the asks to show, and notes them. Frameworks prepare a call again when they resume, and
    /// match the user's answer to it, so the first time stands unless this is to `renew` it.
    pub(super) fn issue(&self, asks: &[Ask], arguments: &Value, renew: bool) -> Result<Vec<Value>> {
        let earlier = if renew { Vec::new() } else { self.shown()? };
        if earlier.is_empty() {
            self.save(asks)?;
            return Ok(asks.iter().map(|ask| json!(ask)).collect());
        }
        let again = |Shown { key, mut ask }| match asks.iter().find(|ask| ask.key == key) {
            Some(same) => json!(same),
            None => {
                ask["arguments"] = arguments.clone();
                self.files.mask.value(&mut ask["arguments"]);
                ask["preview"] = "What was first shown has changed since.".into();
                ask
            }
        };
        Ok(earlier.into_iter().map(again).collect())
    }

    pub(super) fn keys(&self) -> Result<Vec<String>> {
        Ok(self.shown()?.into_iter().map(|shown| shown.key).collect())
    }

    fn shown(&self) -> Result<Vec<Shown>> {
        let Files { saved, limits, .. } = &self.files;
        match saved.mount.store.open(&self.path) {
            Ok(file) => Ok(serde_json::from_slice(&file.read_all(limits.file_bytes)?)?),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    fn save(&self, asks: &[Ask]) -> Result<()> {
        if asks.is_empty() {
            self.spend();
            return Ok(());
        }
        let Files { saved, caller, limits, .. } = &self.files;
        saved.reserve(&caller.saved)?;
        saved.prune(&caller.saved, limits.saved_bytes);
        let shown = |ask: &Ask| {
            let bare = Ask { preview: "".into(), arguments: Default::default(), ..ask.clone() };
            Shown { key: ask.key.clone(), ask: json!(bare) }
        };
        let bytes = serde_json::to_vec(&Vec::from_iter(asks.iter().map(shown)))?;
        saved.mount.store.write(&self.path, Put::new(&mut &*bytes, bytes.len() as u64, Expect::Any))
    }

    pub(super) fn spend(&self) {
        self.files.saved.remove(&self.path);
    }
}

/// Answers for the user, and keeps what it was asked.
pub(super) struct Proxy {
    /// The keys of the asks to approve, or `None` for all, which is how a call is rehearsed.
    approves: Option<Vec<String>>,
    asks: Mutex<Vec<Ask>>,
}

impl Proxy {
    pub(super) fn new(approves: Option<Vec<String>>) -> Proxy {
        Proxy { approves, asks: Mutex::default() }
    }

    pub(super) fn asks(&self) -> Vec<Ask> {
        self.asks.lock().clone()
    }

    pub(super) fn approves(&self, ask: &Ask) -> bool {
        self.approves.as_ref().is_none_or(|keys| keys.contains(&ask.key))
    }
}

impl Approver for Proxy {
    async fn review(&self, ask: &Ask) -> Answer {
        // A yes is no answer to a form.
        if ask.form().is_some() {
            return Answer::Unanswered;
        }
        self.asks.lock().push(ask.clone());
        if self.approves(ask) { Answer::Approve } else { Answer::Unanswered }
    }
}

/// What calls were asked about once they had begun to run, which a rehearsal would not find.
#[derive(Default)]
pub(super) struct Needs {
    /// The oldest is first.
    calls: Mutex<VecDeque<(blake3::Hash, Vec<Ask>)>>,
}

impl Needs {
    pub(super) fn of(&self, call: &blake3::Hash) -> Vec<Ask> {
        let calls = self.calls.lock();
        calls.iter().find(|(own, _)| own == call).map(|(_, asks)| asks.clone()).unwrap_or_default()
    }

    pub(super) fn set(&self, call: blake3::Hash, asks: Vec<Ask>) {
        let mut calls = self.calls.lock();
        calls.retain(|(own, _)| *own != call);
        if !asks.is_empty() {
            calls.push_back((call, asks));
        }
        if calls.len() > MAX_NEEDY {
            calls.pop_front();
        }
    }
}
