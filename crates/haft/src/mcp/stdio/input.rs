//! Lines from the client.

use std::{
    fs::File,
    io::{
        BufRead, BufReader, Read, {self},
    },
    os::unix::fs::FileTypeExt,
    thread,
};

use parking_lot::Mutex;
use tokio::{io::Interest, net::unix::pipe::Receiver, sync::mpsc};

use super::line::{
    Line, {self},
};

/// A mutex only so that it is `Sync`: it has one owner at a time.
type Source = Mutex<BufReader<Box<dyn Read + Send>>>;

pub(in crate::mcp) struct Input {
    /// It is away while the thread reads a line from it.
    source: Option<Source>,
    lend: mpsc::Sender<Source>,
    returned: mpsc::Receiver<(Source, Line)>,
    /// The source again, if it can tell when a read would not wait. Nothing is read through this.
    pipe: Option<Receiver>,
    max_line: usize,
}

impl Input {
    pub(in crate::mcp) fn new(source: Box<dyn Read + Send>, max_line: usize) -> io::Result<Input> {
        let (lend, mut lent) = mpsc::channel::<Source>(1);
        let (give_back, returned) = mpsc::channel(1);
        thread::Builder::new().name("mcp-read".into()).spawn(move || {
            while let Some(mut source) = lent.blocking_recv()
                && let Ok(Some(line)) = line::read(source.get_mut(), max_line)
                && give_back.blocking_send((source, line)).is_ok()
            {}
        })?;
        let source = Some(Mutex::new(BufReader::with_capacity(64 << 10, source)));
        Ok(Input { source, lend, returned, pipe: None, max_line })
    }

    pub(in crate::mcp) fn from_file(file: File, max_line: usize) -> io::Result<Input> {
        let kind = file.metadata()?.file_type();
        let pipe = (kind.is_fifo() || kind.is_socket()).then(|| file.try_clone()).transpose()?;
        let pipe = pipe.and_then(|pipe| Receiver::from_file_unchecked(pipe).ok());
        Ok(Input { pipe, ..Input::new(Box::new(file), max_line)? })
    }

    /// Gives `None` at the end. Dropping the future loses nothing.
    pub(super) async fn next(&mut self) -> Option<Line> {
        if let Some(source) = self.source.as_mut().map(Mutex::get_mut) {
            if let Some(pipe) = self.pipe.as_ref().filter(|_| source.buffer().is_empty()) {
                until_readable(pipe).await.ok()?;
                source.fill_buf().ok()?;
            }
            if source.buffer().contains(&b'\n') {
                return line::read(source, self.max_line).ok()?;
            }
            self.lend.try_send(self.source.take()?).ok()?;
        }
        let (source, line) = self.returned.recv().await?;
        self.source = Some(source);
        Some(line)
    }
}

async fn until_readable(pipe: &Receiver) -> io::Result<()> {
    let has_bytes = || match rustix::io::ioctl_fionread(pipe)? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    };
    while !pipe.ready(Interest::READABLE).await?.is_read_closed() {
        match pipe.try_io(has_bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            result => return result,
        }
    }
    Ok(())
}
