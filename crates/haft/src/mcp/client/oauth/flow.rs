//! Logging in: discovery, registration, and the code that the browser brings back.

use std::sync::Arc;

use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, AuthorizationManager, AuthorizationMetadata,
    OAuthClientConfig,
};
use serde_json::Value;
use url::Url;

use super::{
    account::{Account, add_scopes},
    callback::Callback,
    grant::{Grant, Issuer, Record, split_scopes},
};
use crate::{
    Error, Result,
    wording::{clip, one_line},
};

/// A login that waits for the user.
pub(in crate::mcp::client) struct Flow {
    account: Arc<Account>,
    manager: AuthorizationManager,
    callback: Callback,
    issuer: Issuer,
    scopes: Vec<String>,
    /// The page that the user has to open.
    pub(in crate::mcp::client) url: Url,
}

impl Flow {
    pub(in crate::mcp::client) async fn start(
        account: Arc<Account>,
        more_scopes: &[&str],
    ) -> Result<Flow> {
        let web = account.web.clone();
        let record = account.load().await?;
        let callback = Callback::open(account.settings.redirect_uri.as_deref()).await?;
        let server = web.server.clone();
        let manager = AuthorizationManager::new_with_oauth_http_client(server, web.clone()).await;
        let mut manager = manager.map_err(failed)?;
        let found = manager.resolve_metadata_from_challenge(account.challenge().as_deref()).await;
        let found = found.map_err(failed)?;
        let metadata = found.metadata;
        manager.set_metadata(metadata.clone());

        let mut scopes = choose_scopes(&account, &record, &manager, &metadata).await;
        add_scopes(&mut scopes, more_scopes.iter().flat_map(|it| split_scopes(it)));
        let scope_names: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let client = match own_client(&account, &record, &metadata, &callback.uri)? {
            Some(client) => {
                manager.configure_client(client.clone()).map(|()| client).map_err(failed)?
            }
            None => match manager.register_client("haft", &callback.uri, &scope_names).await {
                Ok(client) => client,
                Err(_) if !found.source.is_discovered() => {
                    return Err(Error::failed(
                        "it offers no login. It may need none, or want a key in its `headers`.",
                    ));
                }
                Err(error) => {
                    let hint = "Register a client there, and give its `client_id` under `oauth`.";
                    return Err(failed(error).with_hint(hint));
                }
            },
        };
        let url = web.check(&manager.get_authorization_url(&scope_names).await.map_err(failed)?)?;
        let issuer = describe(metadata, client, parameter(&url, "resource"));
        Ok(Flow { account, manager, callback, issuer, scopes, url })
    }

    pub(in crate::mcp::client) async fn redirect(&self) -> String {
        self.callback.wait(|url| self.is_ours(url)).await.into()
    }

    /// The error is `InvalidArguments` if the text is not the answer to this login.
    pub(in crate::mcp::client) async fn finish(&self, redirect: &str) -> Result<()> {
        // People copy it with quotes, without its scheme, or from the `?` on.
        let query = redirect.trim().trim_matches(['"', '\'', '<', '>']);
        let query = query.split_once('?').map_or(query, |(_, query)| query);
        let url =
            Url::parse(&format!("http://localhost/?{query}")).ok().filter(|url| self.is_ours(url));
        let url = url.ok_or_else(|| {
            Error::invalid("That is not the answer to this login. Give the whole address of the page that the browser ended on.")
        })?;
        if let Some(code) = parameter(&url, "error") {
            self.account.decline().await?;
            let why = parameter(&url, "error_description").unwrap_or(code);
            return Err(Error::denied(format!("the login was refused: {}.", quote(&why))));
        }
        let answer = AuthorizationCallback::from_redirect_url(url.as_str()).map_err(failed)?;
        let AuthorizationCallback { code, csrf_token, issuer, .. } = answer;
        let tokens =
            self.manager.exchange_code_for_token_with_issuer(&code, &csrf_token, issuer.as_deref());
        let tokens = serde_json::to_value(tokens.await.map_err(failed)?)?;
        self.account.keep(Grant::new(self.issuer.clone(), &tokens, self.scopes.clone())?).await
    }

    fn is_ours(&self, url: &Url) -> bool {
        // The page that the login begins on has the same state.
        let is_answer = parameter(url, "code").or_else(|| parameter(url, "error")).is_some();
        is_answer
            && parameter(url, "state")
                .is_some_and(|state| Some(state) == parameter(&self.url, "state"))
    }
}

/// A login never has fewer scopes than the last, or one tool would take away what another needs.
async fn choose_scopes(
    account: &Account,
    record: &Record,
    manager: &AuthorizationManager,
    metadata: &AuthorizationMetadata,
) -> Vec<String> {
    const OFFLINE: &str = "offline_access";

    let mut scopes = Vec::from_iter(account.settings.scopes.iter().flat_map(|it| split_scopes(it)));
    if scopes.is_empty() {
        scopes = manager.select_initial_scopes(&[]).await;
    } else if metadata.scopes_supported.iter().flatten().any(|scope| scope == OFFLINE) {
        add_scopes(&mut scopes, [OFFLINE.to_owned()]);
    }
    let last = record.grant.iter().filter(|grant| grant.issuer.name == metadata.issuer);
    add_scopes(&mut scopes, last.flat_map(|grant| &grant.scopes).chain(&record.wanted).cloned());
    scopes
}

/// The client that the settings give, if any. Otherwise one has to be registered.
fn own_client(
    account: &Account,
    record: &Record,
    metadata: &AuthorizationMetadata,
    redirect_uri: &str,
) -> Result<Option<OAuthClientConfig>> {
    let settings = &account.settings;
    let Some(id) = &settings.client_id else {
        let takes_url = metadata.additional_fields.get("client_id_metadata_document_supported");
        let url = settings.client_metadata_url.as_ref().filter(|_| takes_url == Some(&true.into()));
        return Ok(url.map(|url| OAuthClientConfig::new(url, redirect_uri)));
    };
    let last = record.grant.as_ref().map(|grant| &grant.issuer);
    if last.is_some_and(|last| last.client_id == *id && last.name != metadata.issuer) {
        return Err(Error::denied(
            "it now names another authorization server than the one that knows its \
             `oauth.client_id`. If that is right, log out first.",
        ));
    }
    let mut client = OAuthClientConfig::new(id, redirect_uri);
    client.client_secret.clone_from(&settings.client_secret);
    Ok(Some(client))
}

fn describe(
    metadata: AuthorizationMetadata,
    client: OAuthClientConfig,
    resource: Option<String>,
) -> Issuer {
    let field = |name: &str| metadata.additional_fields.get(name);
    let methods = field("token_endpoint_auth_methods_supported").and_then(Value::as_array);
    let has = |method: &str| methods.is_some_and(|methods| methods.contains(&method.into()));
    Issuer {
        revocation_endpoint: field("revocation_endpoint")
            .and_then(Value::as_str)
            .map(str::to_owned),
        takes_secret_in_body: has("client_secret_post") && !has("client_secret_basic"),
        name: metadata.issuer,
        token_endpoint: metadata.token_endpoint,
        client_id: client.client_id,
        client_secret: client.client_secret,
        resource,
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn failed(error: AuthError) -> Error {
    let cause = match &error {
        // Its own words have the URL, which may hold a key.
        AuthError::DiscoveryRequestFailed { source, .. } => source.to_string(),
        error => error.to_string(),
    };
    let error = Error::failed(format!("the login failed: {}.", quote(&cause)));
    if cause.contains("invalid_client") {
        return error.with_hint("Check the `client_id` and the `client_secret` under its `oauth`.");
    }
    error
}

fn quote(words: &str) -> String {
    one_line(&clip(words.trim_end_matches('.'), 500)).into_owned()
}
