//! One server's login, as requests use it.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use rmcp::transport::auth::WWWAuthenticateParams;
use tokio::sync::Notify;
use url::Url;

use super::{
    grant::{Grant, Record, split_scopes},
    logins::Logins,
    settings::OAuth,
    web::Web,
};
use crate::{
    Error, Result,
    runtime::on_a_thread,
    wording::{clip, one_line},
};

/// How often the store is looked at while a login is awaited.
const POLL: Duration = Duration::from_millis(500);

/// How long an authorization server can hold up an exit, or the end of a login.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(10);

/// How many scopes a server can add to the next login.
const MAX_WANTED: usize = 64;

pub(in crate::mcp::client) struct Account {
    /// The server's name, as it was given.
    pub(super) name: String,
    /// It stands for the URL, so a token never goes to another server that is given the same name.
    key: String,
    pub(super) settings: OAuth,
    pub(super) web: Arc<Web>,
    logins: Arc<Logins>,
    /// Held for a change to the record, along with the store's own lock.
    changing: tokio::sync::Mutex<()>,
    refusal: Mutex<Option<Refusal>>,
    /// Told when this process has logged in.
    logged_in: Notify,
}

/// The server's last refusal, for as long as there is no other token to try.
struct Refusal {
    token: Option<String>,
    /// Its `WWW-Authenticate`.
    challenge: Option<String>,
}

impl Account {
    pub(in crate::mcp::client) fn new(
        name: &str,
        url: &Url,
        settings: OAuth,
        logins: Arc<Logins>,
    ) -> Account {
        let host = url.host_str().unwrap_or_default();
        let host = host.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
        let digest = blake3::hash(url.as_str().as_bytes()).to_hex();
        let account = Account {
            name: name.to_owned(),
            key: format!("{}-{}", &host[..host.len().min(100)], &digest[..32]),
            settings,
            web: Arc::new(Web { server: url.clone() }),
            logins,
            changing: tokio::sync::Mutex::new(()),
            refusal: Mutex::new(None),
            logged_in: Notify::new(),
        };
        // The tokens are masked even in a process that never starts this server.
        if account.logins.is_local {
            _ = account.read();
        }
        account
    }

    /// The token for the next request, if there is a login.
    pub(in crate::mcp::client) async fn token(self: &Arc<Self>) -> Result<Option<String>> {
        let token = match self.load().await?.grant {
            // If it cannot be renewed just now, it may still be good.
            Some(grant) if grant.is_due() => {
                self.renew(&grant.access_token).await.unwrap_or(Some(grant.access_token))
            }
            grant => grant.map(|grant| grant.access_token),
        };
        self.note_token(&token);
        Ok(token)
    }

    /// Another token in place of `old`, or `None` if that takes a login.
    pub(in crate::mcp::client) async fn renew(
        self: &Arc<Self>,
        old: &str,
    ) -> Result<Option<String>> {
        let account = self.clone();
        let old = old.to_owned();
        // A refresh token is good only once, so the new one is saved even if the call is cancelled.
        let renew = tokio::spawn(async move {
            let _lock = account.lock().await?;
            let mut record = account.load().await?;
            if let Some(grant) = record.grant.take_if(|grant| grant.access_token == old) {
                record.grant = grant.refreshed(&account.web).await?;
                if record.grant.is_none() {
                    add_scopes(&mut record.wanted, grant.scopes);
                }
                account.save(&record).await?;
            }
            Ok(record.grant.map(|grant| grant.access_token))
        });
        renew.await.map_err(|_| Error::cancelled())?
    }

    /// Takes note of a 401 or a 403 to a request with `token`. If a login would help, it says how.
    pub(in crate::mcp::client) async fn refused(
        self: &Arc<Self>,
        status: u16,
        token: Option<String>,
        challenge: Option<String>,
    ) -> Option<String> {
        let params = WWWAuthenticateParams::parse(
            challenge.as_deref().unwrap_or_default(),
            &self.web.server,
        );
        let problem = match (&token, params.is_insufficient_scope()) {
            (Some(_), true) => {
                let scopes = params.scope.unwrap_or_default();
                if let Err(error) = self.want(split_scopes(&scopes)).await {
                    return Some(error.message().to_owned());
                }
                format!("it needs a login with more scopes ({}).", one_line(&clip(&scopes, 200)))
            }
            (_, false) if status != 401 => return None,
            (Some(_), false) => "its login is no longer valid.".to_owned(),
            (None, _) => "it needs a login.".to_owned(),
        };
        let is_oauth = challenge.is_some() || token.is_some();
        let other = if is_oauth { "" } else { " Or it may want a key in its `headers`." };
        *self.refusal.lock() = Some(Refusal { token, challenge });
        Some(format!("{problem} {}{other}", (self.logins.advice)(&self.name)))
    }

    pub(in crate::mcp::client) fn needs_login(&self) -> bool {
        self.refusal.lock().is_some()
    }

    /// Forgets a refusal after all, since the server has taken a request that it could have refused.
    pub(in crate::mcp::client) fn accepted(&self, token: Option<&str>) {
        self.refusal.lock().take_if(|refusal| refusal.token.is_none() && token.is_none());
    }

    /// Waits until this process or another has logged in.
    pub(in crate::mcp::client) async fn next_login(self: &Arc<Self>) {
        while self.needs_login() {
            _ = tokio::time::timeout(POLL, self.logged_in.notified()).await;
            let grant = self.load().await.ok().and_then(|record| record.grant);
            self.note_token(&grant.map(|grant| grant.access_token));
        }
    }

    /// Forgets a refusal if there is now another token to try.
    fn note_token(&self, token: &Option<String>) {
        self.refusal.lock().take_if(|refusal| token.is_some() && refusal.token != *token);
    }

    /// Removes the login and has it revoked. It says whether there was one.
    pub(in crate::mcp::client) async fn log_out(self: &Arc<Self>) -> Result<bool> {
        let lock = self.lock().await?;
        // One that cannot be read is removed all the same.
        let record = self.load().await.unwrap_or_default();
        self.in_store(|account| account.logins.store.remove(&account.key)).await?;
        drop(lock);
        let Some(grant) = record.grant else { return Ok(false) };
        let hint =
            "The tokens are gone from this machine. Revoke them in the server's own settings.";
        grant.revoke(&self.web).await.map(|()| true).map_err(|error| error.with_hint(hint))
    }

    pub(super) fn challenge(&self) -> Option<String> {
        self.refusal.lock().as_ref()?.challenge.clone()
    }

    pub(super) async fn keep(self: &Arc<Self>, grant: Grant) -> Result<()> {
        let lock = self.lock().await?;
        // To revoke a token of the same client can end the new login too.
        let old =
            self.load().await?.grant.filter(|old| old.issuer.client_id != grant.issuer.client_id);
        self.save(&Record { grant: Some(grant), wanted: Vec::new() }).await?;
        drop(lock);
        *self.refusal.lock() = None;
        self.logged_in.notify_one();
        if let Some(old) = old {
            _ = tokio::time::timeout(SETTLE_TIMEOUT, old.revoke(&self.web)).await;
        }
        Ok(())
    }

    /// The user has refused a login, so the next does not ask for the scopes that it added.
    pub(super) async fn decline(self: &Arc<Self>) -> Result<()> {
        let _lock = self.lock().await?;
        let mut record = self.load().await?;
        if std::mem::take(&mut record.wanted).is_empty() {
            Ok(())
        } else {
            self.save(&record).await
        }
    }

    /// Waits for a renewal that is under way. If the process ended now, the login would be lost.
    pub(in crate::mcp::client) async fn settle(&self) {
        _ = tokio::time::timeout(SETTLE_TIMEOUT, self.changing.lock()).await;
    }

    pub(super) async fn load(self: &Arc<Self>) -> Result<Record> {
        self.in_store(Account::read).await
    }

    /// It blocks. A damaged record counts as none, so that the next login replaces it.
    fn read(&self) -> Result<Record> {
        let text = self.logins.store.load(&self.key)?;
        let record = text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        self.logins.hide(&self.name, &record);
        Ok(record)
    }

    async fn want(self: &Arc<Self>, scopes: Vec<String>) -> Result<()> {
        let _lock = self.lock().await?;
        let mut record = self.load().await?;
        add_scopes(&mut record.wanted, scopes);
        record.wanted.truncate(MAX_WANTED);
        self.save(&record).await
    }

    async fn save(self: &Arc<Self>, record: &Record) -> Result<()> {
        self.logins.hide(&self.name, record);
        let text = serde_json::to_string(record)?;
        self.in_store(move |account| account.logins.store.save(&account.key, &text)).await
    }

    async fn lock(self: &Arc<Self>) -> Result<impl Send> {
        let here = self.changing.lock().await;
        Ok((self.in_store(|account| account.logins.store.lock(&account.key)).await?, here))
    }

    async fn in_store<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Account) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let account = self.clone();
        on_a_thread("The store of logins", move || work(&account)).await
    }
}

pub(super) fn add_scopes(scopes: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for scope in more {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
}
