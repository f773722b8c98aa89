//! A bound on the work of one call.

use std::cell::Cell;

use crate::{
    cancel::Cancel,
    error::{Error, Result},
};

/// How many steps pass between two looks at whether the call was cancelled.
const STEPS_PER_CHECK: usize = 256;

/// The work that a call may still do. It is counted in steps, so that whether a call is refused
/// does not depend on the machine or its load.
pub(crate) struct Budget<'a> {
    left: Cell<usize>,
    cancel: Cancel<'a>,
    /// The message of the error once no steps are left.
    refusal: &'static str,
}

impl<'a> Budget<'a> {
    pub(crate) fn new(steps: usize, cancel: Cancel<'a>, refusal: &'static str) -> Budget<'a> {
        Budget { left: Cell::new(steps), cancel, refusal }
    }

    /// Takes `steps` from what is left. Fails if there are too few, or the call was cancelled.
    pub(crate) fn spend(&self, steps: usize) -> Result<()> {
        let before = self.left.get();
        let after = before.checked_sub(steps).ok_or_else(|| Error::limit(self.refusal))?;
        self.left.set(after);
        if before / STEPS_PER_CHECK != after / STEPS_PER_CHECK {
            self.cancel.check()?;
        }
        Ok(())
    }
}
