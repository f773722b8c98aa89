//! `haft/stat`, `haft/list` and `haft/realpath`

use std::{path::Path, time::SystemTime};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    message::parse,
    operation::{Fields, Operation, spec},
};
use crate::{
    Cx, Effect, Effects, Error, ErrorKind, Extent, Files, Output, Result, Spec, Tool,
    call::path::as_commands_know_it,
    store::{Entry, Kind, errors},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Question {
    Stat,
    List,
    RealPath,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    path: String,
    follow: Option<bool>,
}

#[derive(Deserialize)]
struct Args {
    path: String,
}

#[derive(Clone)]
struct Look {
    /// The tool that it counts as.
    name: &'static str,
    question: Question,
    /// Whether a link at the end of the path stands for its target.
    follows: bool,
    fields: Fields,
}

pub(super) fn look(name: &'static str, question: Question, params: Value) -> Result<Operation> {
    let Params { path, follow } = parse(params)?;
    let follows = question != Question::Stat || follow != Some(false);
    let fields = Fields::default();
    let tool = Look { name, question, follows, fields: fields.clone() };
    Ok(Operation::new(tool, json!({"path": path}), Some(fields)))
}

impl Tool for Look {
    type Args = Args;

    fn spec(&self) -> Spec {
        spec(self.name, "files").with_read_only(true)
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        let extent = match self.question {
            Question::List => Extent::Tree,
            _ if self.follows => Extent::File,
            _ => Extent::Entry,
        };
        Ok(Effects::none().with(Effect::Read { path: args.path.clone().into(), extent }))
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        let look = self.clone();
        let own = cx.clone();
        cx.files(move |files| {
            let path = files.readable_entry(args.path.as_ref(), look.follows)?;
            let answer = look.answer(files, args.path.as_ref(), &path);
            if answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                own.note_read(path, None);
            }
            answer
        })
        .await
    }
}

impl Look {
    fn answer(&self, files: &Files, given: &Path, path: &Path) -> Result<Output> {
        match self.question {
            Question::Stat => {
                self.stat(files, path).map_err(|error| files.with_path(path, error))?
            }
            Question::List => self.list(files, given, path)?,
            Question::RealPath => {}
        }
        let known = as_commands_know_it(path).unwrap_or_else(|| path.to_owned());
        self.set(files, "path", known.to_string_lossy().into());
        Ok(format!("Looked at {}.", files.show(path)).into())
    }

    fn stat(&self, files: &Files, path: &Path) -> Result<()> {
        let Some(found) = files.mounts().stat(path)? else {
            let above = path.ancestors().skip(1).find_map(|it| files.mounts().stat(it).ok()?);
            let leads_through_a_file = above.is_some_and(|it| it.kind() != Kind::Folder);
            return Err(if leads_through_a_file {
                errors::not_a_folder()
            } else {
                errors::missing()
            });
        };
        let since_1970 =
            found.modified().and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok());
        self.fields.set("kind", json!(found.kind()));
        self.fields.set("size", found.size());
        self.fields.set("modified", since_1970.map(|time| time.as_secs_f64()));
        self.fields.set("mode", found.mode());
        self.set(files, "target", found.target().map(Path::to_string_lossy).into());
        Ok(())
    }

    fn list(&self, files: &Files, given: &Path, folder: &Path) -> Result<()> {
        let entries = files.list(given)?;
        let most = files.limits.entries;
        if entries.len() > most {
            let error = Error::limit(format!("the folder has more than {most} entries."));
            return Err(files.with_path(folder, error));
        }
        let describe = |entry: &Entry| {
            files.cancel.check()?;
            let found = match (entry.kind(), entry.metadata()) {
                (Kind::File, None) => files.mounts().stat(&folder.join(entry.name()))?,
                (_, listed) => listed,
            };
            let size = found.map(|found| found.size());
            Ok(json!({"name": entry.name().to_string_lossy(), "kind": entry.kind(), "size": size}))
        };
        self.set(files, "entries", entries.iter().map(describe).collect::<Result<_>>()?);
        Ok(())
    }

    /// Sets a field that has names in it, which could be anything.
    fn set(&self, files: &Files, field: &str, mut value: Value) {
        files.mask.value(&mut value);
        self.fields.set(field, value);
    }
}
