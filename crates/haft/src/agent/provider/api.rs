//! The APIs that there are, and where each is found.

use genai::adapter::AdapterKind;
use url::Url;

use crate::{Error, Result, dialect::Dialect, wording};

pub(super) struct Api {
    pub(super) name: &'static str,
    pub(super) adapter: AdapterKind,
    pub(super) dialect: Dialect,
    pub(super) url: &'static str,
    /// The environment variables that may hold the key. With none, it needs no key.
    pub(super) variables: &'static [&'static str],
}

const APIS: [&Api; 5] = [
    &Api {
        name: "openai",
        adapter: AdapterKind::OpenAI,
        dialect: Dialect::OpenAi,
        url: "https://api.openai.com/v1/",
        variables: &["OPENAI_API_KEY"],
    },
    &Api {
        name: "openai-responses",
        adapter: AdapterKind::OpenAIResp,
        dialect: Dialect::OpenAiResponses,
        url: "https://api.openai.com/v1/",
        variables: &["OPENAI_API_KEY"],
    },
    &Api {
        name: "anthropic",
        adapter: AdapterKind::Anthropic,
        dialect: Dialect::Anthropic,
        url: "https://api.anthropic.com/v1/",
        variables: &["ANTHROPIC_API_KEY"],
    },
    &Api {
        name: "gemini",
        adapter: AdapterKind::Gemini,
        dialect: Dialect::Gemini,
        url: "https://generativelanguage.googleapis.com/v1beta/",
        variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    },
    &Api {
        name: "ollama",
        adapter: AdapterKind::Ollama,
        dialect: Dialect::OpenAi,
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
        let path = match (self.adapter, path) {
            (AdapterKind::Ollama, path) => {
                path.strip_suffix("/v1").or(path.strip_suffix("/api")).unwrap_or(path)
            }
            (AdapterKind::Gemini, "") => "/v1beta",
            (_, "") => "/v1",
            (_, path) => path,
        };
        url.set_path(&format!("{path}/"));
        url.set_fragment(None);
        let takes_query = matches!(self.adapter, AdapterKind::OpenAI | AdapterKind::OpenAIResp);
        if url.query().is_some() && !takes_query {
            return Err(Error::invalid(format!("A base URL for {} cannot have a `?`.", self.name)));
        }
        Ok(url)
    }
}
