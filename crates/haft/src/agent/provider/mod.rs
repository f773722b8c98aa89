//! Models behind HTTP, through genai.

mod api;
mod faults;
mod incoming;
mod outgoing;

use std::{
    collections::HashSet,
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use genai::adapter::AdapterKind;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;
use url::{Host, Url};

use self::api::Api;
use super::{AgentEvent, Fault, Model, Reply, Request};
use crate::{Error, Result, net::tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// A key shorter than this is a stand-in such as `none`, and masking it would garble text.
const MIN_SECRET: usize = 12;

/// A [`Model`] of OpenAI, Anthropic, Gemini or Ollama, or of any server that speaks as they do.
///
/// ```
/// use haft::agent::Provider;
///
/// let model = Provider::new("openai:qwen3")?.with_base_url("http://localhost:8080/v1")?;
/// assert_eq!(model.to_string(), "openai:qwen3");
/// # Ok::<(), haft::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Provider {
    api: &'static Api,
    name: String,
    url: Url,
    key: Option<String>,
    max_tokens: Option<u32>,
    temperature: Option<f64>,
    images: bool,
    idle_timeout: Duration,
    options: Map<String, Value>,
    shared: Arc<Shared>,
}

/// The connection to a server, and what has been learned of it.
#[derive(Default)]
struct Shared {
    client: OnceCell<genai::Client>,
    has_replied: AtomicBool,
    refuses_images: AtomicBool,
    warnings: Mutex<HashSet<String>>,
}

impl Provider {
    /// The model `PROVIDER:NAME`. Nothing is contacted yet.
    ///
    /// | Provider | Key |
    /// |---|---|
    /// | `openai` (Chat Completions), `openai-responses` | `OPENAI_API_KEY` |
    /// | `anthropic` | `ANTHROPIC_API_KEY` |
    /// | `gemini` | `GEMINI_API_KEY` or `GOOGLE_API_KEY` |
    /// | `ollama` | None |
    pub fn new(model: &str) -> Result<Provider> {
        let (api, name) = Api::parse(model)?;
        Ok(Provider {
            api,
            name: name.to_owned(),
            url: api.base_url(api.url)?,
            key: api.key_from_env(),
            max_tokens: None,
            temperature: None,
            images: true,
            idle_timeout: Duration::from_secs(300),
            options: Map::new(),
            shared: Arc::default(),
        })
    }

    /// Changes to the model `PROVIDER:NAME`. The settings carry over only within one provider, so
    /// a key never reaches another.
    pub fn with_model(self, model: &str) -> Result<Provider> {
        let new = Provider::new(model)?;
        let is_same = new.api.name == self.api.name;
        Ok(if is_same { Provider { name: new.name, shared: new.shared, ..self } } else { new })
    }

    /// Uses another server, which need not want a key. A URL with no path gets the usual one.
    pub fn with_base_url(self, url: &str) -> Result<Provider> {
        Ok(Provider { url: self.api.base_url(url)?, shared: Arc::default(), ..self })
    }

    /// Sets the key, in place of the environment's.
    pub fn with_key(self, key: impl Into<String>) -> Provider {
        Provider { key: Some(key.into().trim().to_owned()).filter(|key| !key.is_empty()), ..self }
    }

    /// Sets how many tokens one reply may have.
    pub fn with_max_tokens(self, tokens: u32) -> Provider {
        Provider { max_tokens: Some(tokens), ..self }
    }

    /// Sets the temperature.
    pub fn with_temperature(self, temperature: f64) -> Provider {
        Provider { temperature: Some(temperature), ..self }
    }

    /// Sets whether images in results are sent, or only announced. By default they are sent until
    /// the server refuses one.
    pub fn with_images(self, yes: bool) -> Provider {
        Provider { images: yes, ..self }
    }

    /// Sets how long the server may be silent before the request counts as failed: 5 minutes.
    pub fn with_idle_timeout(self, timeout: Duration) -> Provider {
        Provider { idle_timeout: timeout, ..self }
    }

    /// Sets a top-level field of every request's body, such as Anthropic's `thinking`. For Ollama
    /// this is an error.
    pub fn with_option(mut self, name: impl Into<String>, value: Value) -> Result<Provider> {
        if self.api.adapter == AdapterKind::Ollama {
            return Err(Error::invalid(
                "The provider ollama takes no options. Put them in a Modelfile, or reach the same \
                 server with the provider openai.",
            ));
        }
        self.options.insert(name.into(), value);
        Ok(self)
    }

    /// The key, if it is one that should be masked.
    #[allow(dead_code, reason = "for the config file")]
    pub(crate) fn secret(&self) -> Option<&str> {
        self.key.as_deref().filter(|key| key.len() >= MIN_SECRET)
    }

    /// The server, without any password or query.
    fn address(&self) -> String {
        format!(
            "{}{}",
            self.url.origin().ascii_serialization(),
            self.url.path().trim_end_matches('/')
        )
    }

    fn check_key(&self) -> Result<()> {
        let is_official = self.api.url.starts_with(&self.address());
        match (&self.key, self.api.variables.first()) {
            (None, Some(variable)) if is_official => Err(Error::invalid(format!(
                "{self} needs a key. Set {variable}, or give the base URL of a server that needs none."
            ))),
            (Some(key), _) if !key.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
                Err(Error::invalid(format!(
                    "The key for {self} has a character that no key has. Copy it again."
                )))
            }
            _ => Ok(()),
        }
    }

    async fn connect(&self) -> Result<genai::Client> {
        let is_loopback = match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        let builder = tls::client(self.url.scheme() == "https", &[])
            .await?
            .connect_timeout(CONNECT_TIMEOUT)
            // Most providers take the key in a header that would follow a redirect anywhere.
            .redirect(reqwest::redirect::Policy::none())
            .no_gzip();
        // To a proxy, `localhost` would be its own.
        let builder = if is_loopback { builder.no_proxy() } else { builder };
        let failed = |error: &dyn fmt::Display| {
            Error::failed(format!("The HTTP client cannot be set up: {error}. Check HTTPS_PROXY."))
        };
        let http = builder.build().map_err(|error| failed(&error))?;
        genai::Client::builder().with_reqwest(http).build().map_err(|error| failed(&error))
    }

    fn warn_once(&self, request: &Request<'_>, message: &str) {
        if self.shared.warnings.lock().insert(message.to_owned()) {
            tracing::warn!(target: "haft", "{message}");
            request.listeners.tell(AgentEvent::Warning { message });
        }
    }
}

impl Model for Provider {
    async fn reply(&self, request: &Request<'_>) -> Result<Reply, Fault> {
        self.check_key()?;
        let client = self.shared.client.get_or_try_init(|| self.connect()).await?;
        let images = self.images && !self.shared.refuses_images.load(Ordering::Relaxed);
        let mut result = self.exchange(client, request, images).await;
        // No API says beforehand whether a model can see.
        if images
            && result.as_ref().is_err_and(faults::is_about_images)
            && outgoing::has_images(request.messages())
        {
            result = self.exchange(client, request, false).await;
            if result.is_ok() {
                self.shared.refuses_images.store(true, Ordering::Relaxed);
                self.warn_once(request, &format!("{self} refused an image, and gets no more."));
            }
        }
        self.shared.has_replied.fetch_or(result.is_ok(), Ordering::Relaxed);
        result
    }
}

/// `PROVIDER:NAME`.
impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.api.name, self.name)
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Provider").field(&self.to_string()).field(&self.address()).finish()
    }
}
