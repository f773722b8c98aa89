//! The parts and addresses that one part refers to.

use std::collections::BTreeMap;

use crate::{
    Result,
    office::{
        failure,
        limits::MAX_RELATIONSHIPS,
        package::Package,
        xml::{self, Element},
    },
};

/// Each of a part's relationships holds a copy of its folder's name.
const MAX_FOLDER_BYTES: usize = 255;

struct Relationship {
    /// The last word of its type, which is the same in strict and transitional files.
    kind: String,
    /// A part's full name, or a link's address as it is written.
    target: String,
}

pub(super) struct Relationships<'a> {
    pub(super) package: &'a Package<'a>,
    by_id: BTreeMap<String, Relationship>,
}

impl<'a> Relationships<'a> {
    /// Those of a part, or of the package itself if the name is empty.
    pub(super) fn of(package: &'a Package<'a>, part: &str) -> Result<Relationships<'a>> {
        let (folder, file) = part.rsplit_once('/').unwrap_or(("", part));
        let source = package.optional_part(&format!("{folder}/_rels/{file}.rels"))?;
        let mut by_id = BTreeMap::new();
        for element in xml::parse(&source)?.children() {
            if by_id.len() == MAX_RELATIONSHIPS {
                return Err(failure::too_large(format!(
                    "over {MAX_RELATIONSHIPS} links in one part"
                )));
            }
            let id = element.attribute("Id").unwrap_or_default().into_owned();
            let kind = element.attribute("Type").unwrap_or_default();
            let kind = kind.rsplit('/').next().unwrap_or_default().to_owned();
            let target = element.attribute("Target").unwrap_or_default();
            let is_link = kind == "hyperlink" || element.has("TargetMode", "External");
            let target = if is_link { target.into_owned() } else { resolve(folder, &target)? };
            by_id.insert(id, Relationship { kind, target });
        }
        Ok(Relationships { package, by_id })
    }

    pub(super) fn all(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.by_id.values().filter(move |it| it.kind == kind).map(|it| it.target.as_str())
    }

    pub(super) fn first(&self, kind: &str) -> Option<&str> {
        self.all(kind).next()
    }

    /// The text of the part of that kind, which is empty if none is referred to.
    pub(super) fn source(&self, kind: &str) -> Result<String> {
        self.first(kind).map_or(Ok(String::new()), |name| self.package.part(name))
    }

    pub(super) fn target(&self, id: &str) -> Option<&str> {
        self.by_id.get(id).map(|it| it.target.as_str())
    }

    /// The address that a hyperlink leads to, unless that is in the document.
    pub(super) fn link(&self, element: &Element<'_>) -> Option<&str> {
        let found = self.by_id.get(&*element.relationship_id()?)?;
        Some(found.target.as_str()).filter(|_| found.kind == "hyperlink")
    }

    /// The text and the relationships of the part that an element's `r:id` names.
    pub(super) fn follow(&self, element: &Element<'_>) -> Result<(String, Relationships<'a>)> {
        let name = element.relationship_id().and_then(|id| self.target(&id));
        let missing = || failure::damaged(format!("the part for a <{}> is missing", element.name));
        self.open(name.ok_or_else(missing)?)
    }

    pub(super) fn open(&self, name: &str) -> Result<(String, Relationships<'a>)> {
        Ok((self.package.part(name)?, Relationships::of(self.package, name)?))
    }
}

fn resolve(folder: &str, target: &str) -> Result<String> {
    if folder.len() > MAX_FOLDER_BYTES {
        return Err(failure::damaged("a part's name is too long"));
    }
    let base = if target.starts_with('/') { "" } else { folder };
    let mut path = Vec::new();
    for step in base.split('/').chain(target.split(['/', '\\'])) {
        match step {
            "" | "." => {}
            ".." => drop(path.pop()),
            _ => path.push(step),
        }
    }
    Ok(path.join("/"))
}
