//! The controls of a form, whose values are kept apart from where they are drawn.

use std::collections::HashMap;

use crate::office::xml::Element;

/// What each control shows, by its id.
pub(super) fn values(forms: &Element<'_>) -> HashMap<String, String> {
    let controls = forms.children().flat_map(Element::children);
    controls.filter_map(|it| Some((it.attribute("id")?.into(), value(it)))).collect()
}

fn value(control: &Element<'_>) -> String {
    let label = control.attribute("label").unwrap_or_default();
    let is_selected = |it: &Element<'_>| it.flag("current-selected") == Some(true);
    match control.name {
        "checkbox" | "radio" => {
            let is_checked = is_selected(control) || control.has("current-state", "checked");
            format!("{} {label}", if is_checked { '☒' } else { '☐' }).trim_end().to_owned()
        }
        "listbox" => {
            let chosen = control.children().filter(|option| is_selected(option));
            chosen.filter_map(|option| option.attribute("label")).collect::<Vec<_>>().join(", ")
        }
        _ => control.attribute("current-value").unwrap_or(label).into(),
    }
}
