//! `[model]`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Config, values::Seconds};
use crate::{Builder, Error, Result, agent::Provider};

#[derive(Deserialize)]
#[serde(try_from = "Keys")]
pub(super) struct Model(Provider);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    name: String,
    #[serde(alias = "url")]
    base_url: Option<String>,
    #[serde(alias = "api_key")]
    key: Option<String>,
    max_tokens: Option<u32>,
    temperature: Option<f64>,
    images: Option<bool>,
    idle_timeout: Option<Seconds>,
    #[serde(default)]
    options: Map<String, Value>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

impl TryFrom<Keys> for Model {
    type Error = Error;

    fn try_from(keys: Keys) -> Result<Model> {
        let mut model = Provider::new(&keys.name)?;
        if let Some(url) = &keys.base_url {
            model = model.with_base_url(url)?;
        }
        if let Some(key) = keys.key {
            model = model.with_key(key);
        }
        if let Some(tokens) = keys.max_tokens {
            model = model.with_max_tokens(tokens);
        }
        if let Some(temperature) = keys.temperature {
            model = model.with_temperature(temperature);
        }
        if let Some(images) = keys.images {
            model = model.with_images(images);
        }
        if let Some(Seconds(timeout)) = keys.idle_timeout {
            model = model.with_idle_timeout(timeout);
        }
        for (name, value) in keys.options {
            model = model.with_option(name, value)?;
        }
        for (name, value) in &keys.headers {
            model = model.with_header(name, value)?;
        }
        Ok(Model(model))
    }
}

pub(super) fn add(mut builder: Builder, Model(model): Model) -> Builder {
    for key in model.secrets() {
        builder = builder.secret("MODEL_KEY", key);
    }
    builder.helper_model(model)
}

impl Config {
    /// The model that `[model]` describes, which [`apply`](Config::apply) gives to the `agent` tool.
    pub fn model(&self) -> Option<&Provider> {
        self.sections.iter().rev().find_map(|section| Some(&section.model.as_ref()?.0))
    }
}
