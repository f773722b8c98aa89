use std::cell::Cell;

use crate::{
    cancel::Cancel,
    error::{Error, Result},
};

/// How many steps pass between two looks at whether the call was cancelled, as a power of two.
const STRIDE: u32 = 8;

/// The work that a call may still do. It is counted in steps, so that whether a call is refused
/// does not depend on the machine or its load.
pub(crate) struct Budget<'a> {
    left: Cell<usize>,
    cancel: Cancel<'a>,
    refusal: &'static str,
}

impl<'a> Budget<'a> {
    pub(crate) fn new(steps: usize, cancel: Cancel<'a>, refusal: &'static str) -> Budget<'a> {
        Budget { left: Cell::new(steps), cancel, refusal }
    }

    pub(crate) fn spend(&self, steps: usize) -> Result<()> {
        let before = self.left.get();
        let after = before.checked_sub(steps).ok_or_else(|| Error::limit(self.refusal))?;
        self.left.set(after);
        if before >> STRIDE == after >> STRIDE { Ok(()) } else { self.cancel.check() }
    }
}
