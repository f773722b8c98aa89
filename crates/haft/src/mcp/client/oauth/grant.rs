//! The tokens of one login, and the requests that renew and revoke them.
//!
//! These are ours and not rmcp's, which would discover the server anew to refresh a token in a later
//! process, and cannot revoke one. The names of the fields are part of the stored format.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded::{self, byte_serialize};

use super::web::Web;
use crate::{Error, Result, wording::clip};

/// How many seconds before its end a token is renewed, unless that is over half of its life.
const RENEWAL_MARGIN: u64 = 30;

/// All that is stored for one server.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub(super) grant: Option<Grant>,
    /// The scopes that the server has asked for since. The next login includes them.
    pub(super) wanted: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub(super) issuer: Issuer,
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    /// In seconds since 1970, if the server said how long the access token lasts.
    renew_at: Option<u64>,
    pub(super) scopes: Vec<String>,
}

/// An authorization server, and who we are to it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Issuer {
    pub(super) name: Option<String>,
    pub(super) token_endpoint: String,
    pub(super) revocation_endpoint: Option<String>,
    pub(super) client_id: String,
    pub(super) client_secret: Option<String>,
    /// Otherwise the secret goes in a header.
    pub(super) takes_secret_in_body: bool,
    /// The MCP server, as the tokens name it.
    pub(super) resource: Option<String>,
}

impl Grant {
    /// Reads a token response. `scopes` are those that were asked for.
    pub(super) fn new(issuer: Issuer, response: &Value, scopes: Vec<String>) -> Result<Grant> {
        let is_token = |it: &&str| !it.is_empty() && it.bytes().all(|c| c.is_ascii_graphic());
        let access_token = response["access_token"].as_str().filter(is_token);
        let access_token = access_token.ok_or_else(|| Error::failed("its login gave no token."))?;
        let life = &response["expires_in"];
        let life = life.as_u64().or_else(|| life.as_str()?.parse().ok()).filter(|&life| life > 0);
        Ok(Grant {
            issuer,
            access_token: access_token.to_owned(),
            refresh_token: response["refresh_token"].as_str().map(str::to_owned),
            renew_at: life.map(|life| now().saturating_add(life - RENEWAL_MARGIN.min(life / 2))),
            scopes: response["scope"].as_str().map_or(scopes, split_scopes),
        })
    }

    pub(super) fn is_due(&self) -> bool {
        self.refresh_token.is_some() && self.renew_at.is_some_and(|at| now() >= at)
    }

    /// Gives `None` if the login is over for good.
    pub(super) async fn refreshed(&self, web: &Web) -> Result<Option<Grant>> {
        let Some(token) = &self.refresh_token else { return Ok(None) };
        let issuer = &self.issuer;
        let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", token)];
        form.extend(issuer.resource.as_deref().map(|resource| ("resource", resource)));
        let (status, response) = issuer.post(web, &issuer.token_endpoint, form).await?;
        match response["error"].as_str() {
            None if status.is_success() => {}
            Some(
                "invalid_grant" | "invalid_client" | "unauthorized_client" | "bad_refresh_token",
            ) => {
                return Ok(None);
            }
            _ if status == StatusCode::UNAUTHORIZED => return Ok(None),
            code => return Err(refused("renewed", status, code)),
        }
        let mut new = Grant::new(issuer.clone(), &response, self.scopes.clone())?;
        new.refresh_token.get_or_insert_with(|| token.clone());
        Ok(Some(new))
    }

    /// Asks the server to forget the tokens, if it offers that.
    pub(super) async fn revoke(&self, web: &Web) -> Result<()> {
        let Some(endpoint) = &self.issuer.revocation_endpoint else { return Ok(()) };
        let refresh = self.refresh_token.iter().map(|token| (token, "refresh_token"));
        let mut results = Vec::new();
        for (token, kind) in refresh.chain([(&self.access_token, "access_token")]) {
            let form = vec![("token", token.as_str()), ("token_type_hint", kind)];
            results.push(match self.issuer.post(web, endpoint, form).await? {
                (status, _) if status.is_success() => Ok(()),
                (status, response) => Err(refused("revoked", status, response["error"].as_str())),
            });
        }
        // Some servers revoke only the lasting one.
        results.swap_remove(0)
    }
}

impl Issuer {
    async fn post<'a>(
        &'a self,
        web: &Web,
        endpoint: &str,
        mut form: Vec<(&'a str, &'a str)>,
    ) -> Result<(StatusCode, Value)> {
        let mut request = http::Request::post(endpoint)
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(header::ACCEPT, "application/json");
        form.push(("client_id", &self.client_id));
        match &self.client_secret {
            Some(secret) if self.takes_secret_in_body => form.push(("client_secret", secret)),
            Some(secret) => {
                let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
                let pair = format!("{}:{}", encode(&self.client_id), encode(secret));
                let basic = format!("Basic {}", BASE64_STANDARD.encode(pair));
                request = request.header(header::AUTHORIZATION, basic);
            }
            None => {}
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.body(body.into_bytes());
        let response = web
            .send(request.map_err(|_| Error::failed("its login names a URL that is none."))?)
            .await?;
        Ok((response.status(), serde_json::from_slice(response.body()).unwrap_or_default()))
    }
}

pub(super) fn split_scopes(scopes: &str) -> Vec<String> {
    scopes.split_whitespace().map(str::to_owned).collect()
}

/// The rest of what the server said may repeat a token.
fn refused(verb: &str, status: StatusCode, code: Option<&str>) -> Error {
    let code = code.map(|code| format!(" ({})", clip(code, 40))).unwrap_or_default();
    Error::failed(format!("its login could not be {verb}: the server answered {status}{code}."))
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs())
}
