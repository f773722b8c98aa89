//! Our side of one running command.

use std::{
    io,
    os::unix::net::UnixStream,
    sync::{Arc, mpsc},
    time::Duration,
};

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{stopper::Stopper, usage::Usage, wire};
use crate::{
    Error,
    exec::{Exit, Gate, Handle},
};

/// The guard ends just after the last process, unless it is waiting for a person.
const GUARD_TIMEOUT: Duration = Duration::from_secs(1);

/// A command, through the socket to its supervisor.
pub(super) struct Supervised {
    socket: UnixStream,
    stopper: Arc<Stopper>,
    usage: Mutex<Usage>,
    gate: Option<Arc<Gate>>,
    /// It is disconnected once the guard has ended.
    guard: Mutex<Option<mpsc::Receiver<()>>>,
    /// What it has for as long as any process of it lives.
    held: Mutex<Option<Box<dyn Send>>>,
}

impl Supervised {
    pub(super) fn new(
        socket: UnixStream,
        stopper: Arc<Stopper>,
        usage: Usage,
        gate: Option<Arc<Gate>>,
        guard: Option<mpsc::Receiver<()>>,
        held: Box<dyn Send>,
    ) -> Supervised {
        let held = Mutex::new(Some(held));
        Supervised {
            socket,
            stopper,
            usage: Mutex::new(usage),
            gate,
            guard: Mutex::new(guard),
            held,
        }
    }

    /// Keeps the command within its limits, until its supervisor has something to say.
    fn watch(&self) {
        let mut usage = self.usage.lock();
        loop {
            let mut fds = [PollFd::new(&self.socket, PollFlags::IN)];
            if poll(&mut fds, Timespec::try_from(usage.pause).ok().as_ref())
                .is_ok_and(|ready| ready > 0)
            {
                return;
            }
            if let Err(overrun) = usage.check() {
                self.stopper.stop(overrun);
                // It could do much harm in the time that it would get to clean up.
                usage.kill();
            }
            if let Some(gate) = &self.gate {
                gate.settle(false);
            }
        }
    }
}

impl Handle for Supervised {
    fn wait(&self) -> Exit {
        self.watch();
        let exit = wire::receive(&self.socket).map_or(wire::LOST, |(exit, _)| exit);
        let mut usage = self.usage.lock();
        let within = if exit.lingering { usage.check() } else { Ok(()) };
        if let Err(overrun) = within.and_then(|()| usage.check_temporary()) {
            self.stopper.stop(overrun);
        }
        exit
    }

    fn wait_all(&self) {
        self.watch();
        _ = io::copy(&mut &self.socket, &mut io::sink());
        if let Some(guard) = self.guard.lock().take() {
            _ = guard.recv_timeout(GUARD_TIMEOUT);
        }
        *self.held.lock() = None;
    }

    fn kill(&self) {
        self.stopper.end();
    }

    fn failure(&self) -> Option<Error> {
        self.stopper.reason()
    }
}

impl Drop for Supervised {
    /// Closing the socket would not do, since the guard has a copy.
    fn drop(&mut self) {
        self.kill();
    }
}
