//! Values that stay in the document's text, so that a filter pays only for what it builds.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    sync::Arc,
};

use super::meter::{self, Charge};
use crate::json::{
    document::{Document, Kind, Node, Place},
    lookups::Lookups,
    value::unquote,
};

/// An object with more keys than this gets a table, so that looking up each one is not quadratic.
const MAX_SCANNED_KEYS: usize = 64;

/// About what a key takes in such a table, beside its text.
const TABLE_ENTRY_BYTES: usize = 64;

/// Replaces the secrets in a text.
pub type Mask = Arc<dyn Fn(&mut String) + Send + Sync>;

/// The document, and what a filter has asked of it.
pub(super) struct Store {
    document: Arc<Document>,
    mask: Option<Mask>,
    /// Whether the mask finds anything in the text as it is written.
    has_secrets: bool,
    tables: RefCell<HashMap<Place, KeyTable>>,
    pub(super) lookups: Lookups,
    /// Whether the array of JSON Lines was asked for a key, which only a line could have.
    pub(super) lines_were_keyed: Cell<bool>,
    /// Whether `.length` of an array is its length. Where errors are suppressed it is not, since
    /// `.. | .length?` looks for a key.
    pub(super) answers_length: bool,
}

struct KeyTable {
    _charge: Charge,
    places: HashMap<String, Place>,
}

impl Store {
    pub(super) fn new(document: Arc<Document>, mask: Option<Mask>, filter: &str) -> Rc<Store> {
        let has_secrets = mask.as_ref().is_some_and(|mask| {
            let mut text = document.text().to_owned();
            mask(&mut text);
            text != document.text()
        });
        Rc::new(Store {
            document,
            mask,
            has_secrets,
            tables: RefCell::default(),
            lookups: Lookups::default(),
            lines_were_keyed: Cell::new(false),
            answers_length: !filter.contains('?') && !filter.contains("try"),
        })
    }
}

#[derive(Clone)]
pub(super) struct Stored {
    pub(super) store: Rc<Store>,
    pub(super) place: Place,
}

impl Stored {
    pub(super) fn node(&self) -> Node<'_> {
        self.store.document.node(self.place)
    }

    fn at(&self, node: Node<'_>) -> Stored {
        Stored { store: self.store.clone(), place: node.place() }
    }

    /// The content of a string, or the spelling of a number, with its secrets masked. A filter must
    /// never see one, since no mask would know it after `@base64` or a slice.
    pub(super) fn text(&self) -> Cow<'_, str> {
        let node = self.node();
        let token = node.token();
        meter::read(token);
        let text = if node.kind() == Kind::String { unquote(token) } else { token.into() };
        let may_be_secret = self.store.has_secrets || token.contains('\\');
        let Some(mask) = self.store.mask.as_ref().filter(|_| may_be_secret) else { return text };
        // The mask takes what stands at either end of a text for a part of a secret that was cut.
        let mut padded = format!(" {text} ");
        mask(&mut padded);
        let masked = padded.strip_prefix(' ').unwrap_or(&padded);
        masked.strip_suffix(' ').unwrap_or(masked).to_owned().into()
    }

    pub(super) fn len(&self) -> usize {
        self.node().children().len()
    }

    /// An item of an array, or a value of an object.
    pub(super) fn child(&self, position: usize) -> Option<Stored> {
        self.node().children().get(position).map(|child| self.at(child))
    }

    /// The key of a value whose parent is an object.
    pub(super) fn key(&self) -> Stored {
        self.at(self.node().key())
    }

    /// The last member of an object that has this name.
    pub(super) fn member(&self, name: &str) -> Option<Stored> {
        let children = self.node().children();
        if children.len() <= MAX_SCANNED_KEYS {
            let found = children.rev().find(|value| {
                let key = value.key().token();
                meter::read(key);
                unquote(key) == name
            });
            return found.map(|value| self.at(value));
        }
        let mut tables = self.store.tables.borrow_mut();
        let table = tables.entry(self.place).or_insert_with(|| {
            let mut charge = Charge::new(0);
            let mut places = HashMap::new();
            for value in children {
                let key = unquote(value.key().token());
                charge.grow(TABLE_ENTRY_BYTES + key.len());
                places.insert(key.into_owned(), value.place());
            }
            KeyTable { _charge: charge, places }
        });
        table.places.get(name).map(|&place| Stored { store: self.store.clone(), place })
    }

    /// Notes that the filter took this for an object.
    pub(super) fn expect_keys(&self) {
        if self.node().is_lines() {
            self.store.lines_were_keyed.set(true);
        }
    }
}
