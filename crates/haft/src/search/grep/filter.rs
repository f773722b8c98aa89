//! Which files `glob` and `type` let through.

use std::path::Path;

use ignore::types::{Types, TypesBuilder};

use super::query::Grep;
use crate::{
    Error, Result,
    call::path::below,
    convert,
    search::{glob::Pattern, links::Scope, visitor::WalkEntry},
    wording,
};

pub(super) struct Filter<'a> {
    root: &'a Path,
    cwd: &'a Path,
    glob: Option<Pattern>,
    /// The text of the glob, unless it names what to leave out.
    wanted_glob: String,
    /// Whether the glob names what to leave out.
    excludes: bool,
    types: Option<Types>,
}

impl<'a> Filter<'a> {
    pub(super) fn new(query: &Grep, root: &'a Path, cwd: &'a Path) -> Result<Filter<'a>> {
        let mut filter = Filter {
            root,
            cwd,
            glob: None,
            wanted_glob: String::new(),
            excludes: false,
            types: None,
        };
        if let Some(glob) = query.glob.as_deref().filter(|glob| !glob.is_empty()) {
            filter.excludes = glob.starts_with('!');
            let glob = glob.strip_prefix('!').unwrap_or(glob);
            // `*.c,*.h` is a list, and no file is called that.
            let list = glob.replace(", *", ",*").replace(" *.", ",*.");
            let is_list = list.contains(",*") && !glob.contains('{');
            let glob = if is_list { format!("{{{list}}}") } else { glob.to_owned() };
            filter.glob = Some(Pattern::new(&glob, root, false)?);
            if !filter.excludes {
                filter.wanted_glob = glob;
            }
        }
        if let Some(name) = query.file_type.as_deref().filter(|name| !name.is_empty()) {
            filter.types = Some(types(name)?);
        }
        Ok(filter)
    }

    /// The arguments that it is made from, for a message.
    pub(super) fn arguments(&self) -> Option<&'static str> {
        match (&self.glob, &self.types) {
            (Some(_), Some(_)) => Some("`glob` and `type` together"),
            (Some(_), None) => Some("`glob`"),
            (None, Some(_)) => Some("`type`"),
            (None, None) => None,
        }
    }

    pub(super) fn wanted_glob(&self) -> &str {
        &self.wanted_glob
    }

    /// Whether it chooses files by their extension, and so means any document that it takes.
    pub(super) fn is_by_kind(&self) -> bool {
        let name = self.wanted_glob.rsplit('/').next().unwrap_or_default();
        self.types.is_some() || name.rsplit_once('.').is_some_and(|(_, extension)| extension != "*")
    }

    pub(super) fn enters(&self, WalkEntry { path, name, .. }: WalkEntry<'_>) -> bool {
        match &self.glob {
            Some(glob) if self.excludes => {
                !self.spellings(path).any(|path| glob.matches(path, name))
            }
            Some(glob) => self.spellings(path).any(|path| glob.may_match_in(path)),
            None => true,
        }
    }

    pub(super) fn takes(&self, file: WalkEntry<'_>) -> bool {
        if self.glob.is_none() && self.types.is_none() {
            return true;
        }
        // Scanners and Windows write `.PDF`. In source code, as with `.S`, the case has a meaning.
        let extension = Path::new(file.name).extension().unwrap_or_default();
        if extension.as_encoded_bytes().iter().any(u8::is_ascii_uppercase)
            && convert::Kind::by_name(file.path).is_some()
        {
            let lower = file.path.with_extension(extension.to_ascii_lowercase());
            let is_taken = self.has_file(&lower);
            if is_taken != self.excludes {
                return is_taken;
            }
        }
        self.takes_as_spelled(file)
    }

    fn takes_as_spelled(&self, WalkEntry { path, name, .. }: WalkEntry<'_>) -> bool {
        let by_glob = |glob: &Pattern| {
            self.spellings(path).any(|path| glob.matches(path, name)) != self.excludes
        };
        self.glob.as_ref().is_none_or(by_glob)
            && self.types.as_ref().is_none_or(|types| types.matched(path, false).is_whitelist())
    }

    pub(super) fn is_aimed_at(
        &self,
        WalkEntry { path, name, .. }: WalkEntry<'_>,
        is_folder: bool,
    ) -> bool {
        let Some(glob) = &self.glob else { return false };
        !self.excludes && self.spellings(path).any(|path| glob.is_aimed_at(path, name, is_folder))
    }

    /// A glob may be meant from the folder that is searched or, as ripgrep takes it, from the
    /// working directory.
    fn spellings<'p>(&self, path: &'p Path) -> impl Iterator<Item = &'p Path> {
        below(self.root, path)
            .into_iter()
            .chain(below(self.cwd, path).filter(|_| self.cwd != self.root))
    }
}

impl Scope for Filter<'_> {
    fn root(&self) -> &Path {
        self.root
    }

    fn has_file(&self, path: &Path) -> bool {
        self.takes(WalkEntry::new(path, path.file_name().unwrap_or_default()))
    }

    fn has_some_of(&self, folder: &Path) -> bool {
        self.enters(WalkEntry::new(folder, folder.file_name().unwrap_or_default()))
    }

    fn has_all_of(&self, folder: &Path) -> bool {
        match &self.glob {
            Some(glob) if !self.excludes => self.spellings(folder).any(|path| glob.covers(path)),
            _ => self.has_some_of(folder),
        }
    }
}

fn types(name: &str) -> Result<Types> {
    let mut builder = TypesBuilder::new();
    let known = builder.add_defaults().definitions();
    let wanted = name.trim_start_matches(['*', '.']).to_lowercase();
    let extension = format!("*.{wanted}");
    if !known.iter().any(|known| known.name() == wanted) {
        // An extension such as `rs` or `tsx` is as good as the name of a type.
        let is_extension = known.iter().any(|known| known.globs().contains(&extension))
            || convert::Kind::by_name(extension.as_ref()).is_some();
        if !is_extension || builder.add(&wanted, &extension).is_err() {
            let nearest = wording::nearest(&wanted, known.iter().map(|known| known.name()));
            let hint =
                nearest.map_or(String::new(), |nearest| format!(" Did you mean `{nearest}`?"));
            let name = wording::clip(name, 40);
            return Err(Error::invalid(format!(
                "Unknown type `{name}`.{hint} You can also use `glob`."
            )));
        }
    }
    builder.select(&wanted).build().map_err(|error| Error::invalid(error.to_string()))
}
