//! When a call looks for secret files. Every look blocks.

use std::{
    io::{self, Read},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use super::Files;
use crate::Result;

/// The pause between looks while a command is silent.
const PAUSE: Duration = Duration::from_millis(500);

/// It is at least this many times as long as a look takes.
const REST: u32 = 20;

impl Files {
    /// Brings the mask up to date with this machine's secret files.
    pub(crate) fn look_for_secrets(&self) {
        self.look_for_secrets_as_of(Instant::now());
    }

    fn look_for_secrets_as_of(&self, time: Instant) {
        self.survey.refresh(time, &self.evaluator, Some(&self.dir_cache), &self.mask);
    }

    /// Does that unless it has just been done.
    #[allow(dead_code, reason = "for programs")]
    pub(crate) fn look_for_secrets_if_stale(&self) {
        if !self.survey.is_current(self.arrived) {
            self.look_for_secrets();
        }
    }

    /// Does it now and then until the sender is dropped. A command that is silent for a long time
    /// may then print a credential that has come and gone meanwhile.
    #[allow(dead_code, reason = "for commands")]
    pub(crate) fn keep_looking_for_secrets(&self) -> Result<mpsc::Sender<()>> {
        let (sender, dropped) = mpsc::channel();
        let files = self.clone();
        thread::Builder::new().spawn(move || {
            loop {
                let paused = Instant::now();
                let pause = PAUSE.max(files.survey.time_taken() * REST);
                if dropped.recv_timeout(pause) != Err(mpsc::RecvTimeoutError::Timeout) {
                    return;
                }
                files.look_for_secrets_as_of(paused + pause / 2);
            }
        })?;
        Ok(sender)
    }

    /// Does it for each piece of a command's `output`, which may show a credential that has only
    /// just been saved.
    #[allow(dead_code, reason = "for commands")]
    pub(crate) fn surveyed(&self, output: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        Box::new(Surveyed { output, files: self.clone() })
    }
}

struct Surveyed {
    output: Box<dyn Read + Send>,
    files: Files,
}

impl Read for Surveyed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.output.read(buffer)?;
        if length > 0 {
            self.files.look_for_secrets();
        }
        Ok(length)
    }
}
