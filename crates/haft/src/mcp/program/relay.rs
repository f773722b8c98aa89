//! Taking a command's output to the program.

use std::{pin::pin, time::Duration};

use tokio::sync::mpsc;

use super::{peer::Peer, pieces::Outflow};
use crate::{Cx, Error, ErrorKind, Result, exec::tap::Stream, wording::size};

/// What a command leaves running keeps its streams open. They have then been read to where the
/// command ended once they are quiet for so long, or have given more than their pipes could hold.
const QUIET: Duration = Duration::from_millis(50);
const IN_PIPES: usize = 2 << 20;

/// How long a piece of output may wait for the program, once the command's time is up.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Relay<'a> {
    pieces: mpsc::Receiver<(Stream, Vec<u8>)>,
    pub(super) stdout: Outflow<'a>,
    pub(super) stderr: Outflow<'a>,
    /// How many bytes there may be, or `None` if the program takes them as they come.
    limit: Option<usize>,
    total: usize,
    cx: &'a Cx,
    /// When the command's time is up, on the call's clock.
    deadline: Duration,
}

impl<'a> Relay<'a> {
    pub(super) fn new(
        pieces: mpsc::Receiver<(Stream, Vec<u8>)>,
        peer: &'a Peer,
        cx: &'a Cx,
        is_streamed: bool,
        timeout: Duration,
    ) -> Relay<'a> {
        Relay {
            pieces,
            stdout: Outflow::new("stdout", peer, cx),
            stderr: Outflow::new("stderr", peer, cx),
            limit: (!is_streamed).then(|| cx.limits().log_bytes),
            total: 0,
            cx,
            deadline: cx.time_used() + timeout,
        }
    }

    /// Passes on all but the last pieces, up to where the command `has_ended`.
    pub(super) async fn run(&mut self, has_ended: impl Future) -> Result<()> {
        let mut has_ended = pin!(has_ended);
        loop {
            tokio::select! {
                Some(piece) = self.pieces.recv() => self.pass_on(piece).await?,
                _ = &mut has_ended => break,
            }
        }
        let most = self.total + IN_PIPES;
        while self.total < most
            && let Ok(Some(piece)) = tokio::time::timeout(QUIET, self.pieces.recv()).await
        {
            self.pass_on(piece).await?;
        }
        self.pieces.close();
        Ok(())
    }

    async fn pass_on(&mut self, (stream, bytes): (Stream, Vec<u8>)) -> Result<()> {
        self.total += bytes.len();
        if let Some(limit) = self.limit.filter(|limit| self.total > *limit) {
            return Err(Error::limit(format!(
                "The command was stopped when its output passed {}. Stream it, or send it to a file.",
                size(limit)
            )));
        }
        let outflow = match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        };
        let sending = async {
            outflow.push(bytes).await?;
            if self.limit.is_none() { outflow.flush().await } else { Ok(()) }
        };
        let too_late = async {
            self.cx.time_reaches(self.deadline).await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            biased;
            sent = sending => sent,
            () = too_late => Err(Error::new(
                ErrorKind::Timeout,
                "The command's time ran out while nothing was taking its output.",
            )),
        }
    }
}
