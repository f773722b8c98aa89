//! The keys that a query asked for, so that an empty result can say which one is nowhere.

use std::cell::RefCell;

use haft_wording::{clip, list, nearest, one_line};

use super::{
    document::{Document, Kind, Node, Place},
    value::unquote,
};

/// How many keys are followed. A query names few, but it can also take them from the document.
const MAX_KEYS: usize = 32;
/// For each key, how many of the places that lack it are kept.
const MAX_PARENTS: usize = 8;
const MAX_NOTES: usize = 3;

/// How many keys a message lists, and among how many it looks for the one that was meant.
const SHOWN_KEYS: usize = 20;
pub(super) const COMPARED_KEYS: usize = 1000;

#[derive(Default)]
pub(super) struct Lookups {
    keys: RefCell<Vec<Lookup>>,
}

struct Lookup {
    name: String,
    is_found: bool,
    /// The first few objects and arrays in which it was not found.
    parents: Vec<Place>,
}

impl Lookups {
    pub(super) fn record(&self, parent: Node<'_>, name: &str, is_found: bool) {
        let mut keys = self.keys.borrow_mut();
        let at = keys.iter().position(|key| key.name == name).unwrap_or(keys.len());
        if at == MAX_KEYS {
            return;
        }
        if at == keys.len() {
            keys.push(Lookup { name: name.to_owned(), is_found, parents: Vec::new() });
        }
        let key = &mut keys[at];
        key.is_found |= is_found;
        if !is_found && key.parents.len() < MAX_PARENTS {
            key.parents.push(parent.place());
        }
    }

    /// A note for each key that was never found.
    pub(super) fn missing(&self, document: &Document) -> Vec<String> {
        self.notes(|key| {
            key.slip(document).or_else(|| {
                let first = document.node(*key.parents.first()?);
                Some(format!("It was looked for in {}.", describe(first)))
            })
        })
    }

    /// The same, but only where something else was most likely meant.
    pub(super) fn slips(&self, document: &Document) -> Vec<String> {
        self.notes(|key| key.slip(document))
    }

    /// A note if a key was in some of the objects that it was looked for in, and not in others.
    pub(super) fn gap(&self) -> Option<String> {
        let keys = self.keys.borrow();
        let key = keys.iter().find(|key| key.is_found && !key.parents.is_empty())?;
        let name = one_line(&clip(&key.name, 80)).into_owned();
        Some(format!("Items with no `{name}` are left out. `map(…)` gives `null` in their places."))
    }

    fn notes(&self, advise: impl Fn(&Lookup) -> Option<String>) -> Vec<String> {
        let keys = self.keys.borrow();
        let notes = keys.iter().filter(|key| !key.is_found).filter_map(|key| {
            let name = one_line(&clip(&key.name, 80)).into_owned();
            Some(format!("The key `{name}` was not found. {}", advise(key)?))
        });
        notes.take(MAX_NOTES).collect()
    }
}

impl Lookup {
    fn slip(&self, document: &Document) -> Option<String> {
        self.parents.iter().find_map(|&parent| {
            let parent = document.node(parent);
            if parent.kind() == Kind::Array {
                let first = parent.children().next().filter(|it| it.kind() == Kind::Object)?;
                let has_it = keys(first).take(COMPARED_KEYS).any(|key| key == self.name);
                return has_it.then(|| LOOK_IN_EACH.to_owned());
            }
            let keys: Vec<_> = keys(parent).take(COMPARED_KEYS).collect();
            let meant = nearest(&self.name, keys.iter().map(|key| &**key))?;
            Some(format!("Did you mean `{meant}`?"))
        })
    }
}

pub(super) const LOOK_IN_EACH: &str = "To look in each item, put `[*]` after the array.";

/// The keys of an object, fit for a message.
pub(super) fn keys(object: Node<'_>) -> impl Iterator<Item = String> {
    object.children().map(|value| one_line(&clip(&unquote(value.key().token()), 80)).into_owned())
}

pub(super) fn describe(node: Node<'_>) -> String {
    match (node.kind(), node.children().len()) {
        (Kind::Object, 0) => "an empty object".to_owned(),
        (Kind::Object, _) => {
            format!("an object with {}", list(keys(node).map(|key| format!("`{key}`")), SHOWN_KEYS))
        }
        (Kind::Array, items) => format!("an array of {}", haft_wording::count(items, "item")),
        (Kind::Null, _) => "null".to_owned(),
        (kind, _) => format!("a {}", kind.name()),
    }
}
