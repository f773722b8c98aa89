//! Stopping work that nobody waits for any more.

use crate::error::{Error, ErrorKind, Result};

/// Asks the caller, now and then, whether to stop.
#[derive(Clone, Copy)]
pub(crate) struct Cancel<'a> {
    is_cancelled: &'a dyn Fn() -> bool,
}

impl<'a> Cancel<'a> {
    pub(crate) fn new(is_cancelled: &'a dyn Fn() -> bool) -> Cancel<'a> {
        Cancel { is_cancelled }
    }

    pub(crate) fn check(self) -> Result<()> {
        if (self.is_cancelled)() {
            return Err(Error::new(ErrorKind::Cancelled, "The call was cancelled."));
        }
        Ok(())
    }
}
