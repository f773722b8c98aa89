use std::time::Duration;

use schemars::JsonSchema;
use serde_json::{Map, Value};

use super::schema::schema_for;

type Split = fn(&str) -> Option<Vec<String>>;

/// What a workspace must have for a tool to be listed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Need {
    Nothing,
    /// A mount that is not read-only.
    Writable,
    /// A folder on this machine.
    #[allow(dead_code, reason = "for the command tools")]
    Disk,
    /// Hosts that the model may choose.
    #[allow(dead_code, reason = "for the web tools")]
    Web,
}

/// What a tool tells the model and the runtime about itself.
#[derive(Clone, Debug)]
pub struct Spec {
    pub(crate) name: String,
    description: String,
    schema: Value,
    output_schema: Option<Value>,
    guidance: Option<String>,
    category: String,
    priority: i32,
    confirm: bool,
    idempotent: bool,
    parallelizable: bool,
    read_only: bool,
    timeout: Option<Duration>,
    /// Whether the tool has what it needs. If not, its name is known but it is never listed.
    pub(crate) ready: bool,
    pub(crate) need: Need,
    /// Whether a client runs it, which has no way to the workspace but its `Cx`.
    pub(crate) runs_elsewhere: bool,
    /// Other spellings of arguments, as pairs of the spelling and the argument.
    pub(crate) aliases: Vec<(String, String)>,
    /// The schemas of arguments that are accepted but not advertised.
    pub(crate) unlisted: Map<String, Value>,
    /// Those of them that change nothing about a call.
    pub(crate) ignored: &'static [&'static str],
    main_argument: Option<String>,
    /// An argument that is JSON as text, but may come as the JSON itself.
    pub(crate) json_text: Option<&'static str>,
    /// An argument that is a list, and how to split it if it comes as one string.
    pub(crate) words: Option<(&'static str, Split)>,
}

impl Spec {
    /// A spec whose schema is derived from the type `Args`, doc comments included.
    pub fn new<Args: JsonSchema>(name: impl Into<String>, description: impl Into<String>) -> Spec {
        Spec::from_schema(name, description, schema_for::<Args>())
    }

    /// A spec with a JSON schema of its own, which must describe an object.
    pub fn from_schema(
        name: impl Into<String>,
        description: impl Into<String>,
        mut schema: Value,
    ) -> Spec {
        if let Some(root) = schema.as_object_mut() {
            // MCP requires it, and schemas written by hand often leave it out.
            root.entry("type").or_insert("object".into());
        }
        Spec {
            name: name.into(),
            description: description.into(),
            schema,
            output_schema: None,
            guidance: None,
            category: "general".to_owned(),
            priority: 50,
            confirm: false,
            idempotent: false,
            parallelizable: true,
            read_only: false,
            timeout: None,
            ready: true,
            need: Need::Nothing,
            runs_elsewhere: false,
            aliases: Vec::new(),
            unlisted: Map::new(),
            ignored: &[],
            main_argument: None,
            json_text: None,
            words: None,
        }
    }

    pub(crate) fn needing(mut self, need: Need) -> Spec {
        self.need = need;
        self
    }

    /// Sets whether the tool is of use only where it can change files. Off by default.
    ///
    /// Where every mount is read-only, such a tool is not listed, and to choose it by name is an
    /// error.
    pub fn with_needs_writable(self, yes: bool) -> Spec {
        match (yes, self.need) {
            (true, Need::Nothing) => self.needing(Need::Writable),
            (false, Need::Writable) => self.needing(Need::Nothing),
            _ => self,
        }
    }

    /// Promises that the data of every successful call fits `schema`. MCP clients then get the
    /// data as structured content.
    pub fn with_output_schema(mut self, schema: Value) -> Spec {
        self.output_schema = Some(schema);
        self
    }

    /// Sets advice for the system prompt: see [`Runtime::guidance`](crate::Runtime::guidance).
    pub fn with_guidance(mut self, guidance: impl Into<String>) -> Spec {
        self.guidance = Some(guidance.into());
        self
    }

    /// Sets the category, `general` by default. A tool set can select it as a group.
    pub fn with_category(mut self, category: impl Into<String>) -> Spec {
        self.category = category.into();
        self
    }

    /// Sets the priority, 50 by default. Higher priorities are listed first.
    pub fn with_priority(mut self, priority: i32) -> Spec {
        self.priority = priority;
        self
    }

    /// Sets whether every call needs a person's approval, in any mode. Off by default.
    pub fn with_confirmation(mut self, yes: bool) -> Spec {
        self.confirm = yes;
        self
    }

    /// Sets whether repeating a call changes nothing more. Off by default.
    pub fn with_idempotent(mut self, yes: bool) -> Spec {
        self.idempotent = yes;
        self
    }

    /// Sets whether the tool may run beside other calls. On by default.
    pub fn with_parallelizable(mut self, yes: bool) -> Spec {
        self.parallelizable = yes;
        self
    }

    /// Tells clients that the tool changes nothing. Off by default.
    ///
    /// It is only a hint: the policy goes by each call's [`Effects`](crate::Effects).
    pub fn with_read_only(mut self, yes: bool) -> Spec {
        self.read_only = yes;
        self
    }

    /// Sets how long a call may run, in place of [`Limits::timeout`](crate::Limits::timeout).
    pub fn with_timeout(mut self, timeout: Duration) -> Spec {
        self.timeout = Some(timeout);
        self
    }

    /// Accepts other spellings of `argument` without advertising them. Letter case, `_` and `-`
    /// never matter, so `file_path` also covers `filePath`.
    pub fn with_aliases(mut self, argument: &str, aliases: &[&str]) -> Spec {
        self.aliases.extend(aliases.iter().map(|&alias| (alias.to_owned(), argument.to_owned())));
        self
    }

    /// Names the argument that a bare string stands for. By default it is the first required one.
    pub fn with_main_argument(mut self, argument: impl Into<String>) -> Spec {
        self.main_argument = Some(argument.into());
        self
    }

    /// The name that calls use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the tool does, for the model.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON schema of the arguments.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// The JSON schema of the output's data, if the tool has one.
    pub fn output_schema(&self) -> Option<&Value> {
        self.output_schema.as_ref()
    }

    /// Advice for the system prompt.
    pub fn guidance(&self) -> Option<&str> {
        self.guidance.as_deref()
    }

    /// The category, which is also the name of the tool's group.
    pub fn category(&self) -> &str {
        &self.category
    }

    /// The priority. Higher ones are listed first.
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// Whether every call needs a person's approval.
    pub fn needs_confirmation(&self) -> bool {
        self.confirm
    }

    /// Whether repeating a call changes nothing more.
    pub fn is_idempotent(&self) -> bool {
        self.idempotent
    }

    /// Whether the tool may run beside other calls.
    pub fn is_parallelizable(&self) -> bool {
        self.parallelizable
    }

    /// Whether the tool says that it changes nothing.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// Whether the tool is left out where every mount is read-only.
    pub fn needs_writable(&self) -> bool {
        matches!(self.need, Need::Writable)
    }

    /// The tool's own time limit.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// Whether `name` is the tool's own, or that of its group.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        [&self.name, &self.category].iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    /// The argument that a bare string stands for.
    pub fn main_argument(&self) -> Option<&str> {
        let only = || {
            let properties = self.schema["properties"].as_object().filter(|p| p.len() == 1)?;
            properties.keys().next().map(String::as_str)
        };
        self.main_argument.as_deref().or_else(|| self.schema["required"][0].as_str()).or_else(only)
    }
}

#[allow(dead_code, reason = "for some of the built-in tools")]
impl Spec {
    pub(crate) fn with_json_text(mut self, argument: &'static str) -> Spec {
        self.json_text = Some(argument);
        self
    }

    pub(crate) fn with_words(mut self, argument: &'static str, split: Split) -> Spec {
        self.words = Some((argument, split));
        self
    }

    /// Accepts arguments that other agents' tools have, and that this one has no use for.
    pub(crate) fn with_ignored(mut self, arguments: &'static [&'static str]) -> Spec {
        self.ignored = arguments;
        self.with_unlisted(arguments)
    }

    /// Takes arguments out of the advertised schema. They are still accepted.
    pub(crate) fn with_unlisted(mut self, arguments: &[&str]) -> Spec {
        if let Some(Value::Object(properties)) = self.schema.get_mut("properties") {
            let (unlisted, listed): (Map<_, _>, _) = std::mem::take(properties)
                .into_iter()
                .partition(|(name, _)| arguments.contains(&name.as_str()));
            *properties = listed;
            self.unlisted.extend(unlisted);
        }
        self
    }
}
