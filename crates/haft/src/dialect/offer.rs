use std::collections::HashMap;

use serde_json::Value;

use super::{
    Dialect, Reply, failure,
    schema::{is_portable, substitutes},
    turn::RawCall,
    wire,
};
use crate::{Call, Error, Result, Spec};

/// What models put in front of a tool's name, because their prompt shows the tools that way.
const NAMESPACES: [&str; 3] = ["functions.", "default_api.", "default_api:"];

/// Some tools as one provider is told of them, and the way back from its replies.
#[derive(Clone, Debug)]
pub struct Offer {
    dialect: Dialect,
    definitions: Value,
    /// By the names that the model knows.
    tools: HashMap<String, Spec>,
    set_aside: Vec<Error>,
    images: bool,
}

impl Offer {
    pub(super) fn new(dialect: Dialect, specs: Vec<&Spec>) -> Offer {
        let renamed =
            substitutes(specs.iter().map(|spec| spec.name.clone()).collect(), is_portable);
        let mut definitions = Vec::new();
        let mut tools = HashMap::new();
        let mut set_aside = Vec::new();
        let wire = wire::of(dialect);
        for spec in specs {
            let name = renamed.get(spec.name()).unwrap_or(&spec.name);
            match dialect.schema(spec) {
                Ok(_) if tools.contains_key(name) => set_aside.push(Error::invalid(format!(
                    "The second tool named `{}` is set aside. Rename it.",
                    spec.name()
                ))),
                Ok(schema) => {
                    definitions.push(wire.definition(name, spec.description(), schema));
                    tools.insert(name.clone(), spec.clone());
                }
                Err(error) => set_aside.push(error),
            }
        }
        for error in set_aside.iter() {
            tracing::warn!("{error}");
        }
        Offer { dialect, definitions: wire.tools(definitions), tools, set_aside, images: true }
    }

    /// Sets whether results carry their images. On by default. Turn it off for a model that takes
    /// only text, and a result says what was left out.
    #[must_use]
    pub fn with_images(mut self, yes: bool) -> Offer {
        self.images = yes;
        self
    }

    /// The list to send as the request's `tools`.
    pub fn definitions(&self) -> &Value {
        &self.definitions
    }

    /// A warning for each tool that is not in the list, because the provider would refuse the
    /// whole request on its account.
    pub fn set_aside(&self) -> &[Error] {
        &self.set_aside
    }

    /// Reads the whole body of a response, whatever its status: JSON, or server-sent events.
    ///
    /// It is an error if the provider reports one, whose own object is then the error's
    /// [`data`](Error::data), if a stream breaks off, or if the body is over 64 MiB.
    pub fn parse(&self, body: &str) -> Result<Reply> {
        let wire = wire::of(self.dialect);
        let whole = self.dialect.assemble(body)?;
        failure::check(&whole)?;
        let turn = wire.read(whole)?.ok_or_else(|| failure::wrong_format(wire.name(), body))?;
        Ok(Reply::new(self.dialect, turn, self.images, |raw| self.call(raw)))
    }

    fn call(&self, raw: &RawCall) -> Result<Call> {
        let mut arguments = raw.arguments.clone()?;
        let bare = NAMESPACES.iter().find_map(|prefix| raw.name.strip_prefix(prefix));
        let spec = self.tools.get(bare.unwrap_or(&raw.name));
        if let Some(spec) = spec {
            self.dialect.restore(spec, &mut arguments);
        }
        Ok(Call::new(spec.map_or(&*raw.name, Spec::name), arguments).with_id(&raw.id))
    }
}
