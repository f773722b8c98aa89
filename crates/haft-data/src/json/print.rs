//! Writing values on one line, with each scalar spelled as it was in the document.

use super::document::{Kind, Node};
use crate::{error::Result, text::check_result};

/// An array that is being written.
#[derive(Default)]
pub(super) struct List {
    text: String,
    pub(super) count: usize,
}

impl List {
    pub(super) fn push(&mut self, node: Node<'_>) -> Result<()> {
        self.text += if self.count == 0 { "[" } else { ", " };
        self.count += 1;
        write(node, &mut self.text)
    }

    pub(super) fn finish(self) -> String {
        if self.count == 0 { "[]".to_owned() } else { self.text + "]" }
    }
}

pub(super) fn one(node: Node<'_>) -> Result<String> {
    let mut text = String::new();
    write(node, &mut text)?;
    Ok(text)
}

fn write(node: Node<'_>, text: &mut String) -> Result<()> {
    *text += node.token();
    if let kind @ (Kind::Array | Kind::Object) = node.kind() {
        for (position, child) in node.children().enumerate() {
            if position > 0 {
                text.push_str(", ");
            }
            if kind == Kind::Object {
                text.extend([child.key().token(), ": "]);
            }
            write(child, text)?;
        }
        text.push(if kind == Kind::Object { '}' } else { ']' });
    }
    check_result(text).map_err(|error| {
        error.with_hint("Select less, with a slice such as `[0:100]`, or use `keys`.")
    })
}
