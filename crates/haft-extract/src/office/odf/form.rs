//! The controls of a form, whose values are kept apart from where they are drawn.

use std::collections::HashMap;

use crate::office::xml::Element;

/// What each control shows, by its id.
pub(super) fn values(forms: &Element<'_>) -> HashMap<String, String> {
    let controls = forms.children().flat_map(Element::children);
    controls.filter_map(|it| Some((it.attribute("id")?.into(), value(it)))).collect()
}

/// What a box or a list shows that came from a Word document.
pub(super) fn field_value(field: &Element<'_>) -> String {
    let values = |name| {
        let named = field.children().filter(move |parameter| parameter.has("name", name));
        named.filter_map(|parameter| parameter.attribute("value"))
    };
    if field.attribute("type").is_some_and(|kind| kind.ends_with("FORMCHECKBOX")) {
        return check_box(values("Checkbox_Checked").any(|value| value == "true")).into();
    }
    let chosen = values("Dropdown_Selected").find_map(|index| index.parse().ok());
    values("Dropdown_ListEntry").nth(chosen.unwrap_or(0)).unwrap_or_default().into()
}

fn check_box(is_checked: bool) -> char {
    if is_checked { '☒' } else { '☐' }
}

fn value(control: &Element<'_>) -> String {
    let label = control.attribute("label").unwrap_or_default();
    let is_selected = |it: &Element<'_>| it.flag("current-selected") == Some(true);
    match control.name {
        "checkbox" | "radio" => {
            let is_checked = is_selected(control) || control.has("current-state", "checked");
            format!("{} {label}", check_box(is_checked)).trim_end().to_owned()
        }
        "listbox" => {
            let chosen = control.children().filter(|option| is_selected(option));
            chosen.filter_map(|option| option.attribute("label")).collect::<Vec<_>>().join(", ")
        }
        _ => control.attribute("current-value").unwrap_or(label).into(),
    }
}
