//! Standard input and output, as streams that wait.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::AsFd,
};

use rustix::event::{PollFd, PollFlags, poll};

/// A descriptor that waits even if our parent left it non-blocking. Other processes may share that
/// flag, so it is not ours to change.
pub(in crate::mcp) struct Stream(File);

impl Stream {
    pub(in crate::mcp) fn duplicate(descriptor: impl AsFd) -> io::Result<Stream> {
        Ok(Stream(descriptor.as_fd().try_clone_to_owned()?.into()))
    }

    fn when_ready(
        &self,
        readiness: PollFlags,
        mut attempt: impl FnMut(&File) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match attempt(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return result,
            }
            rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&self.0, readiness)], None))?;
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::IN, |mut file| file.read(buffer))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_ready(PollFlags::OUT, |mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
