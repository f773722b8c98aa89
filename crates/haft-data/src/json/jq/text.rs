//! A string that is shared, and charged to the meter.

use std::{borrow::Borrow, hash, ops::Deref, rc::Rc};

use super::meter::{Charge, HEADER_BYTES};

#[derive(Clone)]
pub(super) struct Text {
    shared: Rc<(Charge, String)>,
}

impl Text {
    pub(super) fn new(text: &str) -> Text {
        Text { shared: Rc::new((Charge::new(HEADER_BYTES + text.len()), text.to_owned())) }
    }

    pub(super) fn push(&mut self, more: &str) {
        let (charge, text) = Rc::make_mut(&mut self.shared);
        // A string that grows keeps up to as much again spare.
        charge.grow(2 * more.len());
        text.push_str(more);
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.shared.1
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl hash::Hash for Text {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Text) -> bool {
        **self == **other
    }
}

impl Eq for Text {}
