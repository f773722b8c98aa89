//! How jaq's interpreter is tied to our values and to the meter.

use std::rc::Rc;

use jaq_core::{DataT, Lut, data::HasLut};

use super::{meter, value::Value};

/// About what the interpreter keeps for each context: its variables, and the iterator that waits.
const CONTEXT_BYTES: usize = 512;

/// A builtin that is written in Rust: its name, its parameters and its code.
pub(super) type Native = jaq_core::native::Filter<jaq_core::RunPtr<Metered>>;

pub(super) struct Metered;

impl DataT for Metered {
    type V<'a> = Value;
    type Data<'a> = Program<'a>;
}

/// A compiled filter. Each of the interpreter's contexts has a clone, so the count of references
/// says how much unfinished work it holds.
#[derive(Clone)]
pub(super) struct Program<'a> {
    terms: &'a Lut<Metered>,
    clones: Rc<()>,
}

impl<'a> Program<'a> {
    pub(super) fn new(terms: &'a Lut<Metered>) -> Program<'a> {
        Program { terms, clones: Rc::new(()) }
    }
}

impl<'a> HasLut<'a, Metered> for Program<'a> {
    /// The interpreter asks for this before each term that it evaluates, so no loop avoids it.
    fn lut(&self) -> &'a Lut<Metered> {
        meter::evaluate(Rc::strong_count(&self.clones) * CONTEXT_BYTES);
        self.terms
    }
}
