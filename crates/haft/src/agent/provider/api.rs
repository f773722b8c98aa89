//! The APIs that there are, and where each is found.

use url::Url;

use crate::{
    Error, Result,
    dialect::{Dialect, gpt_version},
    wording,
};

pub(super) struct Api {
    pub(super) name: &'static str,
    pub(super) dialect: Dialect,
    pub(super) url: &'static str,
    /// The environment variables that may hold the key. With none, it needs no key.
    pub(super) variables: &'static [&'static str],
}

const APIS: [&Api; 5] = [
    &Api {
        name: "openai",
        dialect: Dialect::OpenAi,
        url: "https://api.openai.com/v1/",
        variables: &["OPENAI_API_KEY"],
    },
    &Api {
        name: "openai-responses",
        dialect: Dialect::OpenAiResponses,
        url: "https://api.openai.com/v1/",
        variables: &["OPENAI_API_KEY"],
    },
    &Api {
        name: "anthropic",
        dialect: Dialect::Anthropic,
        url: "https://api.anthropic.com/v1/",
        variables: &["ANTHROPIC_API_KEY"],
    },
    &Api {
        name: "gemini",
        dialect: Dialect::Gemini,
        url: "https://generativelanguage.googleapis.com/v1beta/",
        variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    },
    &Api {
        name: "ollama",
        dialect: Dialect::Ollama,
        url: "http://localhost:11434/",
        variables: &[],
    },
];

impl Api {
    /// Splits `PROVIDER:NAME`. The name may have colons of its own, as Ollama's do.
    pub(super) fn parse(model: &str) -> Result<(&'static Api, &str)> {
        let parts = model.split_once(':').filter(|(_, name)| !name.trim().is_empty());
        let (provider, name) = parts.ok_or_else(|| {
            Error::invalid(format!(
                "Name the model as PROVIDER:NAME, such as `ollama:qwen3`. The providers are {}.",
                wording::list(APIS.map(|api| api.name), APIS.len())
            ))
        })?;
        Ok((
            wording::choose("provider", provider, &APIS, |api| api.name).map_err(Error::invalid)?,
            name.trim(),
        ))
    }

    pub(super) fn key_from_env(&self) -> Option<String> {
        let values = self.variables.iter().filter_map(|name| std::env::var(name).ok());
        values.map(|key| key.trim().to_owned()).find(|key| !key.is_empty())
    }

    /// Each provider's own clients want a base URL in a different form, so this takes them all.
    pub(super) fn base_url(&self, text: &str) -> Result<Url> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        // The text stays out of the message, since it may hold a password.
        let mut url = url.ok_or_else(|| {
            Error::invalid("A model's base URL must be like `http://localhost:8080/v1`.")
        })?;
        let path = url.path().trim_end_matches('/');
        let path = match (self.dialect, path) {
            (Dialect::Ollama, path) => {
                path.strip_suffix("/v1").or(path.strip_suffix("/api")).unwrap_or(path)
            }
            (Dialect::Gemini, "") => "/v1beta",
            (_, "") => "/v1",
            (_, path) => path,
        };
        url.set_path(&format!("{path}/"));
        url.set_fragment(None);
        Ok(url)
    }
}

/// Where a request for a streamed reply goes. A query in `base`, such as Azure's, stays.
pub(super) fn route(dialect: Dialect, base: &Url, model: &str) -> Url {
    let mut url = base.clone();
    let action = format!("{}:streamGenerateContent", model.trim_start_matches("models/"));
    let segments: &[&str] = match dialect {
        Dialect::OpenAi => &["chat", "completions"],
        Dialect::OpenAiResponses => &["responses"],
        Dialect::Anthropic => &["messages"],
        Dialect::Gemini => &["models", &action],
        Dialect::Ollama => &["api", "chat"],
    };
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    if dialect == Dialect::Gemini {
        url.query_pairs_mut().append_pair("alt", "sse");
    }
    url
}

/// The headers that an API asks for.
pub(super) fn headers(dialect: Dialect, key: Option<&str>) -> Vec<(&'static str, String)> {
    let mut headers = vec![("content-type", "application/json".to_owned())];
    if dialect == Dialect::Anthropic {
        headers.push(("anthropic-version", "2023-06-01".to_owned()));
    }
    headers.extend(key.map(|key| match dialect {
        Dialect::Anthropic => ("x-api-key", key.to_owned()),
        Dialect::Gemini => ("x-goog-api-key", key.to_owned()),
        _ => ("authorization", format!("Bearer {key}")),
    }));
    headers
}

/// Whether OpenAI's own servers take this model's tools only through Responses.
pub(super) fn needs_responses(model: &str) -> bool {
    gpt_version(model).is_some_and(|version| {
        version >= (5, 6) || model.split('-').any(|word| matches!(word, "codex" | "pro"))
    })
}
