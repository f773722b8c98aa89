//! Approvals that are given before their call is made, and perhaps to another process.
//!
//! A ticket is a file among the caller's saved output, which no tool can write. It has the key of
//! each ask that the user was shown, and an approval holds for those and for no other.

use std::{collections::VecDeque, path::PathBuf};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    ErrorKind, Files, Result,
    policy::{Answer, Approver, Ask},
    store::{Expect, Put},
};

/// How many calls' needs are remembered.
const MAX_NEEDY: usize = 256;

/// No call has so many asks that their keys take more.
const MAX_TICKET: usize = 1 << 20;

/// A digest that is the same when the same caller makes the same call.
pub(super) fn digest(caller: &str, tool: &str, arguments: &Value) -> blake3::Hash {
    let mut call = serde_json::json!([caller, tool, arguments]);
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

    /// Notes what the user is going to be shown. Frameworks prepare a call again when they resume,
    /// without showing it again, so the first time stands unless this is to `renew` it.
    pub(super) fn issue(&self, asks: &[Ask], renew: bool) -> Result<()> {
        let Files { saved, caller, limits, .. } = &self.files;
        saved.reserve(&caller.saved)?;
        saved.prune(&caller.saved, limits.saved_bytes);
        let keys = serde_json::to_vec(&Vec::from_iter(asks.iter().map(|ask| &ask.key)))?;
        let expect = if renew { Expect::Any } else { Expect::Absent };
        match saved.mount.store.write(&self.path, Put::new(&mut &*keys, keys.len() as u64, expect))
        {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            written => written,
        }
    }

    pub(super) fn keys(&self) -> Result<Vec<String>> {
        match self.files.saved.mount.store.open(&self.path) {
            Ok(file) => Ok(serde_json::from_slice(&file.read_all(MAX_TICKET)?)?),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(error),
        }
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
