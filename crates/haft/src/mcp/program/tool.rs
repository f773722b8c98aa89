//! Tools that the program runs itself.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    message::{Bytes, seconds},
    peer::Peer,
};
use crate::{Cx, Effect, Effects, Error, Output, Result, SharedTool, Spec, Tool, call::random_id};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Definition {
    pub(super) name: String,
    description: String,
    schema: Value,
    effects: Option<Declared>,
    guidance: Option<String>,
    category: Option<String>,
    priority: Option<i32>,
    timeout: Option<f64>,
    confirm: Option<bool>,
    idempotent: Option<bool>,
    parallelizable: Option<bool>,
    read_only: Option<bool>,
}

/// Effects as a program gives them.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Declared {
    read: Vec<String>,
    write: Vec<String>,
    read_tree: Vec<String>,
    write_tree: Vec<String>,
    remove: Vec<String>,
    read_resource: Vec<String>,
    write_resource: Vec<String>,
    delegate: bool,
    run: bool,
}

impl Declared {
    /// `paths` gives those that a word about files stands for.
    pub(super) fn effects(&self, paths: impl Fn(&str) -> Result<Vec<String>>) -> Result<Effects> {
        type Add = fn(Effects, String) -> Effects;
        let of_files: [(_, Add); 5] = [
            (&self.read, Effects::read),
            (&self.write, Effects::write),
            (&self.read_tree, Effects::read_tree),
            (&self.write_tree, Effects::write_tree),
            (&self.remove, Effects::remove),
        ];
        let mut effects = Effects::none();
        for (words, add) in of_files {
            for word in words {
                effects = paths(word)?.into_iter().fold(effects, add);
            }
        }
        effects = self.read_resource.iter().fold(effects, Effects::read_resource);
        effects = self.write_resource.iter().fold(effects, Effects::write_resource);
        Ok(if self.delegate { effects.delegate() } else { effects })
    }

    fn only_reads(&self) -> bool {
        let writes = [&self.write, &self.write_tree, &self.remove, &self.write_resource];
        writes.iter().all(|names| names.is_empty()) && !self.delegate && !self.run
    }
}

/// The program's tools that are running, by the handles that it has been given for them.
#[derive(Clone, Default)]
pub(super) struct RunningTools(Arc<Mutex<HashMap<String, Running>>>);

#[derive(Clone)]
pub(super) struct Running {
    pub(super) cx: Cx,
    /// Whether its definition lets it run commands.
    pub(super) may_run: bool,
}

/// A place among those, until it is dropped.
struct Handle<'a> {
    tools: &'a RunningTools,
    id: String,
}

impl RunningTools {
    pub(super) fn get(&self, handle: &str) -> Result<Running> {
        let running = self.0.lock().get(handle).cloned();
        running.ok_or_else(|| Error::cancelled().with_hint("The tool's `cx` ends with its call."))
    }

    fn enter(&self, running: Running) -> Handle<'_> {
        let id = random_id();
        self.0.lock().insert(id.clone(), running);
        Handle { tools: self, id }
    }
}

impl Drop for Handle<'_> {
    fn drop(&mut self) {
        self.tools.0.lock().remove(&self.id);
    }
}

impl Definition {
    /// The host's tools run on this machine, and could go round their `cx`. A client's cannot.
    pub(super) fn into_tool(
        self,
        peer: &Peer,
        running: &RunningTools,
        is_hosts: bool,
    ) -> Result<SharedTool> {
        let only_reads = self.effects.as_ref().is_some_and(Declared::only_reads);
        let mut spec = Spec::from_schema(self.name, self.description, self.schema)
            .with_confirmation(self.confirm.unwrap_or(false))
            .with_idempotent(self.idempotent.unwrap_or(false))
            .with_parallelizable(self.parallelizable.unwrap_or(true))
            .with_read_only(self.read_only.unwrap_or(only_reads));
        spec.runs_elsewhere = !is_hosts;
        if let Some(guidance) = self.guidance {
            spec = spec.with_guidance(guidance);
        }
        if let Some(category) = self.category {
            spec = spec.with_category(category);
        }
        if let Some(priority) = self.priority {
            spec = spec.with_priority(priority);
        }
        if let Some(timeout) = self.timeout {
            spec = spec.with_timeout(seconds(timeout)?);
        }
        if let Some(declared) = &self.effects {
            declared.effects(|argument| match spec.schema()["properties"].get(argument) {
                Some(_) => Ok(Vec::new()),
                None => Err(Error::invalid(format!(
                    "The effects of `{}` name `{argument}`, which is not one of its arguments.",
                    spec.name()
                ))),
            })?;
        }
        let tool = RemoteTool {
            spec,
            declared: self.effects,
            peer: peer.clone(),
            running: running.clone(),
        };
        Ok(tool.into())
    }
}

struct RemoteTool {
    spec: Spec,
    declared: Option<Declared>,
    peer: Peer,
    running: RunningTools,
}

#[derive(Deserialize)]
struct Returned {
    text: Option<String>,
    data: Option<Value>,
    content: Option<Vec<Part>>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part {
    Image { mime_type: String, data: Bytes },
    Audio { mime_type: String, data: Bytes },
    Resource { uri: String, mime_type: String, data: Bytes },
}

impl Tool for RemoteTool {
    type Args = Value;

    fn spec(&self) -> Spec {
        self.spec.clone()
    }

    fn effects(&self, arguments: &Value) -> Result<Effects> {
        let Some(declared) = &self.declared else { return Ok(Effects::unknown()) };
        declared.effects(|name| {
            let default = &self.spec.schema()["properties"][name]["default"];
            match arguments.get(name).unwrap_or(default) {
                Value::Null => Ok(Vec::new()),
                Value::String(path) => Ok(vec![path.clone()]),
                other => Vec::deserialize(other).map_err(|_| {
                    Error::invalid(format!("`{name}` must be a path, or a list of paths."))
                }),
            }
        })
    }

    /// The reviewer sees only the arguments, but a yes is for the files as they are now.
    async fn preview(&self, arguments: &Value, cx: &Cx) -> Result<Output> {
        let effects = self.effects(arguments)?;
        cx.preview(move |plan| {
            for path in effects.iter().filter(|it| it.writes()).filter_map(Effect::path) {
                // A folder has no version, and any other trouble is for the tool to report.
                _ = plan.read(path);
            }
            Ok(())
        })
        .await?;
        Ok(Output::default())
    }

    async fn run(&self, arguments: Value, cx: &Cx) -> Result<Output> {
        let may_run = self.declared.as_ref().is_some_and(|declared| declared.run);
        let handle = self.running.enter(Running { cx: cx.clone(), may_run });
        let mut params = json!({
            "tool": self.spec.name(),
            "id": cx.id(),
            "caller": cx.caller(),
            "conversation": cx.conversation(),
            "cx": handle.id,
        });
        params["arguments"] = arguments;
        // One of the host's tools serves all of its requests.
        let mut peer = self.peer.clone();
        peer.request = cx.program_request().cloned().unwrap_or_default();
        peer.ask("haft/tool", params).await.map(Returned::into_output)
    }
}

impl Returned {
    fn into_output(self) -> Output {
        let output = match (self.text, self.data) {
            (Some(text), Some(data)) => Output::text(text).with_data(data),
            (Some(text), None) => Output::text(text),
            (None, data) => Output::json(data.unwrap_or_default()),
        };
        self.content.into_iter().flatten().fold(output, |output, part| match part {
            Part::Image { mime_type, data } => output.with_image(mime_type, data.0),
            Part::Audio { mime_type, data } => output.with_audio(mime_type, data.0),
            Part::Resource { uri, mime_type, data } => output.with_resource(uri, mime_type, data.0),
        })
    }
}
