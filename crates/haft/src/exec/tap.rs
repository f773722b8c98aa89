//! Taking a command's streams as they are, for a program that wants their bytes.

use std::{
    io::{self, PipeWriter, Read, Write},
    thread,
};

use tokio::sync::mpsc;

use super::Process;

/// The most that is read at once.
const BUFFER: usize = 256 << 10;

/// How much of a tapped stream also goes to the log, where it serves for progress and for hints.
const MAX_LOGGED: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// The command's end of the channels to a program.
pub(crate) struct Tap {
    /// Once nobody receives from it, output goes only to the log, as any job's does.
    pub(crate) output: mpsc::Sender<(Stream, Vec<u8>)>,
    /// `None` if the command's input is empty.
    pub(crate) input: Option<mpsc::Receiver<Vec<u8>>>,
}

impl Tap {
    /// Takes over the streams of `process`, and leaves it one that has both of its outputs.
    pub(crate) fn attach(self, process: &mut Process) -> io::Result<()> {
        if let Some((mut pieces, mut input)) = self.input.zip(process.input.take()) {
            thread::Builder::new().spawn(move || {
                std::iter::from_fn(|| pieces.blocking_recv())
                    .try_for_each(|it| input.write_all(&it))
            })?;
        }
        let (joined, log) = io::pipe()?;
        let stdout = std::mem::replace(&mut process.output, Box::new(joined));
        let stderr = process.errors.take().map(|source| (Stream::Stderr, source));
        for (stream, source) in stderr.into_iter().chain([(Stream::Stdout, stdout)]) {
            let copier = Copier { stream, program: self.output.clone(), log: log.try_clone()? };
            thread::Builder::new().spawn(move || copier.run(source))?;
        }
        Ok(())
    }
}

struct Copier {
    stream: Stream,
    program: mpsc::Sender<(Stream, Vec<u8>)>,
    log: PipeWriter,
}

impl Copier {
    fn run(mut self, mut source: impl Read) {
        let mut buffer = vec![0; BUFFER];
        let mut total = 0;
        loop {
            let piece = match source.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Ok(0) | Err(_) => return,
                Ok(length) => &buffer[..length],
            };
            let is_taken = self.program.blocking_send((self.stream, piece.to_vec())).is_ok();
            total += piece.len();
            if !is_taken || total <= MAX_LOGGED {
                _ = self.log.write_all(piece);
            }
        }
    }
}
