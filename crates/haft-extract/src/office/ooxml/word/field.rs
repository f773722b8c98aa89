//! Fields. Their results are ordinary runs, apart from a link's address and a form's choices.

use crate::office::xml::Element;

/// A field that has begun and not ended.
#[derive(Default)]
pub(super) struct Field {
    pub(super) instruction: String,
    /// Where its result starts in the paragraph.
    pub(super) start: usize,
}

impl Field {
    /// The address in `HYPERLINK "https://example.com" \l "top"`. It is empty for any other field.
    pub(super) fn link(&self) -> String {
        let Some(arguments) = self.instruction.trim().strip_prefix("HYPERLINK") else {
            return String::new();
        };
        let arguments = arguments.trim_start();
        let address = match arguments.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => arguments.split(' ').next().filter(|word| !word.starts_with('\\')),
        };
        let anchor = arguments.split_once("\\l \"").and_then(|(_, rest)| rest.split('"').next());
        with_anchor(address.unwrap_or_default(), anchor)
    }
}

pub(super) fn with_anchor(address: &str, anchor: Option<&str>) -> String {
    anchor.map_or_else(|| address.to_owned(), |anchor| format!("{address}#{anchor}"))
}

/// What a check box or a drop-down list shows, given its `ffData`.
pub(super) fn form_value(data: &Element<'_>) -> Option<String> {
    if let Some(check_box) = data.child("checkBox") {
        let is_checked = check_box.switch("checked").or(check_box.switch("default")) == Some(true);
        return Some(if is_checked { "☒" } else { "☐" }.to_owned());
    }
    let list = data.child("ddList")?;
    let chosen = list.child("result").or(list.child("default")).and_then(|it| it.number("val"));
    Some(list.children_named("listEntry").nth(chosen.unwrap_or(0))?.attribute("val")?.into())
}
