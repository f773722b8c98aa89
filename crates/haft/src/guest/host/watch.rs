//! A watch that the guest keeps, beside its files, for the journal on the host.

use std::{
    io::{self, Read},
    sync::{Arc, OnceLock},
    thread,
};

use blake3::Hash;

use super::Remote;
use crate::{
    Error, Files, Result,
    guest::{
        connection::{Channel, chunks},
        delegated_policy::DelegatedPolicy,
        sent_changes::SentExport,
        wire::{Request, WatchNews, WatchReply},
    },
    journal::{
        Asker, Collector,
        transfer::Export,
        watch::{Entry, Method, Source, Watch},
    },
    workspace::{Oversight, Recorder},
};

struct GuestWatch {
    remote: Arc<Remote>,
    entry: Entry,
    oversight: Oversight,
    questions: Arc<Questions>,
}

/// The conversation in which the guest asks about losses. It keeps the watch for as long as this lasts.
struct Questions {
    channel: Channel,
    asker: Asker,
    refusal: OnceLock<Error>,
}

pub(super) fn begin(
    remote: &Arc<Remote>,
    files: &Files,
    recorder: &Recorder,
    oversight: Oversight,
    asker: Asker,
) -> Result<Watch> {
    let policy = DelegatedPolicy::of(files)?;
    let entry = Entry::new(&recorder.journal, &recorder.header, Method::Guest)?;
    let request = Request::Watch { policy, serial: entry.serial, oversight };
    let channel = remote.begin(&request, &files.cancel).inspect_err(|_| entry.delist())?;
    let questions = Arc::new(Questions { channel, asker, refusal: OnceLock::new() });
    let source = GuestWatch {
        remote: remote.clone(),
        entry: entry.clone(),
        oversight,
        questions: questions.clone(),
    };
    let watch = Watch::new(entry, Arc::new(source));

    let start = || {
        while !questions.take_next()? {}
        let questions = questions.clone();
        Ok(thread::Builder::new().spawn(move || while questions.take_next().is_ok() {})?)
    };
    if let Err(error) = start() {
        watch.abandon();
        return Err(questions.refusal.get().cloned().unwrap_or(error));
    }
    Ok(watch)
}

impl Questions {
    /// Deals with the guest's next message, and says whether that was that it is ready.
    fn take_next(&self) -> Result<bool> {
        let WatchNews::Question(loss) = self.channel.outcome()? else { return Ok(true) };
        let answer = (self.asker)(&loss.into()).map_err(|error| self.refusal.get_or_init(|| error));
        self.channel.send(&WatchReply::Answer(answer.is_ok()), Vec::new()).map(|()| false)
    }
}

impl Source for GuestWatch {
    fn catch_up(&self, has_ended: bool) -> Result<()> {
        let serial = self.entry.serial;
        let export = export(&self.remote, serial, has_ended)?;
        self.entry.import(export, &|wanted, take| fetch(&self.remote, wanted, take))?;
        if has_ended {
            release(&self.remote, serial);
        }
        Ok(())
    }

    fn abandon(&self) {
        release(&self.remote, self.entry.serial);
    }

    fn refusal(&self) -> Option<Error> {
        self.questions.refusal.get().cloned()
    }

    fn compares(&self) -> bool {
        self.oversight != Oversight::Listener
    }
}

impl Drop for GuestWatch {
    fn drop(&mut self) {
        _ = self.questions.channel.send(&WatchReply::Done, Vec::new());
    }
}

pub(super) fn collector(remote: Arc<Remote>) -> Collector {
    Box::new(move |journal, orphan| {
        let export = export(&remote, orphan.serial(), true)?;
        orphan.import(journal, export, &|wanted, take| fetch(&remote, wanted, take))?;
        release(&remote, orphan.serial());
        Ok(())
    })
}

fn export(remote: &Remote, serial: i64, has_ended: bool) -> Result<Option<Export>> {
    let sent: Option<SentExport> = remote.ask(&Request::Export { serial, has_ended })?;
    Ok(sent.map(Export::from))
}

/// If this fails, the guest only keeps what nobody needs.
fn release(remote: &Remote, serial: i64) {
    _ = remote.ask::<()>(&Request::Release(serial));
}

fn fetch(
    remote: &Remote,
    wanted: &[(Hash, u64)],
    take: &mut dyn FnMut(usize, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let request =
        Request::Contents(wanted.iter().map(|(hash, size)| (*hash.as_bytes(), *size)).collect());
    let channel = remote.send(&request, Vec::new())?;
    // The guest sends each chunk once the last has come.
    let mut stream = chunks(|| {
        let ((), chunk) = channel.outcome_with()?;
        channel.send(&(), Vec::new()).map(|()| chunk)
    });
    for (index, (_, size)) in wanted.iter().enumerate() {
        let mut is_there = [0];
        stream.read_exact(&mut is_there)?;
        if is_there == [1] {
            let mut content = stream.by_ref().take(*size);
            take(index, &mut content)?;
            io::copy(&mut content, &mut io::sink())?;
        }
    }
    Ok(())
}
