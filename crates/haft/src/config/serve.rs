//! `[serve]`: the callers and the limits of the server over HTTP.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::{
    Config,
    policy::{Access, Policy},
    values::{Seconds, Word},
};
use crate::{
    Builder, Error, Result,
    call::path,
    mcp::{Server, http},
    policy::{Mode, Rule, rules::escape},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Serve {
    allowed_hosts: Vec<String>,
    allowed_origins: Vec<String>,
    metrics_token: Option<Token>,
    limits: LimitKeys,
    token: Vec<Caller>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Caller {
    name: Name,
    token: Token,
    root: Option<Root>,
    #[cfg(feature = "guest")]
    guest: Option<super::guest::Guest>,
    mode: Option<Word<Mode>>,
    tools: Option<Vec<Spanned<String>>>,
    #[serde(default)]
    exclude_tools: Vec<Spanned<String>>,
    #[serde(default)]
    policy: Policy,
    approver: Option<Approver>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Approver {
    Client,
    Operator,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LimitKeys {
    body_bytes: Option<Count>,
    concurrent_calls: Option<Count>,
    requests_per_second: Option<Count>,
    sessions: Option<Count>,
    streams: Option<Count>,
    connections: Option<Count>,
    idle_timeout: Option<Seconds>,
    transfer_timeout: Option<Seconds>,
    session_timeout: Option<Seconds>,
    shutdown_timeout: Option<Seconds>,
}

impl Config {
    /// The service that `[serve]` describes, ready to bind.
    ///
    /// `runtime` is asked for a builder for each token, with the token's root if it has one, and
    /// the token's own settings go on top. With no tokens it is asked once, for a local service.
    ///
    /// ```no_run
    /// # async fn example() -> haft::Result<()> {
    /// use haft::{Config, Runtime};
    ///
    /// let service = Config::load("haft.toml", ".")?.service(|root| {
    ///     let root = root.unwrap_or(".".as_ref());
    ///     let builder = Runtime::builder().workspace(root).tools(haft::tools::files());
    ///     Ok(Config::load("haft.toml", root)?.apply(builder))
    /// })?;
    /// service.bind("8080").await?.serve_until(std::future::pending()).await;
    /// # Ok(())
    /// # }
    /// ```
    pub fn service(
        self,
        mut runtime: impl FnMut(Option<&Path>) -> Result<Builder>,
    ) -> Result<http::Builder> {
        let serve = self.sections.into_iter().find_map(|section| section.serve).unwrap_or_default();
        let mut service = http::Service::builder().limits(serve.limits.resolve());
        for host in serve.allowed_hosts {
            service = service.allow_host(host);
        }
        for origin in serve.allowed_origins {
            service = service.allow_origin(origin);
        }
        if let Some(token) = serve.metrics_token {
            service = service.metrics_token(token.0);
        }
        if serve.token.is_empty() {
            return Ok(service.local(Server::new(runtime(None)?.build()?)));
        }

        let mut callers = Vec::new();
        for caller in serve.token {
            let builder = runtime(caller.root.as_ref().map(|root| &*root.0));
            let builder = builder.map_err(|error| error.about(caller.title()))?;
            #[cfg(feature = "guest")]
            let builder = match &caller.guest {
                Some(guest) => {
                    let mut builder = builder.guest(guest.0.clone());
                    // It takes the place of the server's workspace, but not of the caller's root.
                    if caller.root.is_none() {
                        builder.workspace = None;
                    }
                    builder
                }
                None => builder,
            };
            callers.push((builder, caller));
        }
        let root = |builder: &Builder| builder.workspace.as_deref().map(path::real);
        let roots: Vec<_> = callers.iter().filter_map(|(builder, _)| root(builder)).collect();
        for (mut builder, caller) in callers {
            // A caller's own client answers its asks, so asking would keep nothing from it.
            let own = root(&builder);
            let is_foreign = |other: &&PathBuf| {
                !own.iter().any(|own| path::within(own, other) || path::within(other, own))
            };
            for root in roots.iter().filter(is_foreign) {
                builder = builder.deny(closed(root, "It is another caller's workspace."));
            }
            builder =
                builder.deny(closed(&path::real(&self.file), "It is the server's configuration."));
            service = caller.join(service, builder)?;
        }
        Ok(service)
    }
}

fn closed(path: &Path, why: &str) -> Rule {
    let rule = Rule::new(format!("read({})", escape(&path.to_string_lossy())));
    Rule { say: Some(why.to_owned()), ..rule }
}

/// Masks the tokens, in every runtime and not only those that are served.
pub(super) fn mask_tokens(mut builder: Builder, serve: Serve) -> Builder {
    for Caller { name: Name(name), token: Token(token), .. } in serve.token {
        builder = builder.secret(format!("token.{name}"), token);
    }
    if let Some(Token(token)) = serve.metrics_token {
        builder = builder.secret("token.metrics", token);
    }
    builder
}

impl Serve {
    pub(super) fn tool_choices(&self) -> impl Iterator<Item = &Spanned<String>> {
        self.token.iter().flat_map(|it| it.tools.iter().flatten().chain(&it.exclude_tools))
    }
}

impl Caller {
    fn title(&self) -> String {
        format!("The caller `{}`", self.name.0)
    }

    fn join(self, service: http::Builder, builder: Builder) -> Result<http::Builder> {
        let title = self.title();
        let Caller { name, token, mode, tools, exclude_tools, policy, approver, .. } = self;
        let access = Access { mode, tools, exclude_tools, policy };
        let runtime = access.apply(builder).build().map_err(|error| error.about(title))?;
        let mut server = Server::new(runtime);
        if let Some(approver) = approver {
            server = server.ask_client(approver == Approver::Client);
        }
        Ok(service.caller(name.0, token.0, server))
    }
}

impl LimitKeys {
    fn resolve(self) -> http::Limits {
        let usual = http::Limits::default();
        let count = |given: Option<Count>, usual| given.map_or(usual, |count| count.0);
        let time = |given: Option<Seconds>, usual| given.map_or(usual, |seconds| seconds.0);
        http::Limits {
            body_bytes: count(self.body_bytes, usual.body_bytes),
            concurrent_calls: count(self.concurrent_calls, usual.concurrent_calls),
            requests_per_second: count(self.requests_per_second, usual.requests_per_second),
            sessions: count(self.sessions, usual.sessions),
            streams: count(self.streams, usual.streams),
            connections: count(self.connections, usual.connections),
            idle_timeout: time(self.idle_timeout, usual.idle_timeout),
            transfer_timeout: time(self.transfer_timeout, usual.transfer_timeout),
            session_timeout: time(self.session_timeout, usual.session_timeout),
            shutdown_timeout: time(self.shutdown_timeout, usual.shutdown_timeout),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "i64")]
struct Count(usize);

impl TryFrom<i64> for Count {
    type Error = &'static str;

    fn try_from(count: i64) -> Result<Count, &'static str> {
        count.try_into().ok().filter(|count| *count > 0).map(Count).ok_or("it must be at least 1")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(name: String) -> Result<Name> {
        http::builder::check_name(&name).map(|()| Name(name))
    }
}

/// Read as any value, since serde's complaint about a wrong type would quote it.
#[derive(Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Token(String);

impl TryFrom<serde_json::Value> for Token {
    type Error = Error;

    fn try_from(value: serde_json::Value) -> Result<Token> {
        let token = value.as_str().ok_or_else(|| Error::invalid("put the token in quotes."))?;
        http::builder::check_token(token).map(|()| Token(token.to_owned()))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Root(PathBuf);

impl TryFrom<String> for Root {
    type Error = Error;

    fn try_from(root: String) -> Result<Root> {
        if !root.starts_with(['/', '~']) {
            return Err(Error::invalid("a root starts with `/` or `~/`."));
        }
        path::absolute("/".as_ref(), root.as_ref()).map(Root)
    }
}
