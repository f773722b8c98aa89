//! OAuth with a remote MCP server, against an authorization server that can be made to misbehave.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use haft::{
    ErrorKind, Result, Runtime,
    mcp::client::{Client, LoginStore, OAuth, Upstream},
};
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::{
    fixture::{Expect, assert_has, eventually},
    http_server::{Reply, Seen, Server},
    mcp_script::tools,
};

#[derive(Default)]
struct State {
    /// The number of the only access token that works, and of the only refresh token.
    token: usize,
    /// The scopes of the next token.
    scopes: String,
    is_access_revoked: bool,
    /// What the token endpoint says to a refresh, in place of giving one.
    refusal: Option<(u16, &'static str)>,
    /// How long the token endpoint takes.
    delay: Duration,
}

struct World {
    server: Server,
    state: Arc<Mutex<State>>,
    store: Keychain,
}

#[derive(Clone, Default)]
struct Keychain(Arc<Mutex<HashMap<String, String>>>);

impl LoginStore for Keychain {
    fn load(&self, key: &str) -> Result<Option<String>> {
        Ok(self.0.lock().unwrap().get(key).cloned())
    }

    fn save(&self, key: &str, text: &str) -> Result<()> {
        self.0.lock().unwrap().insert(key.into(), text.into());
        Ok(())
    }

    fn remove(&self, key: &str) -> Result<()> {
        self.0.lock().unwrap().remove(key);
        Ok(())
    }
}

fn form(text: &str) -> HashMap<String, String> {
    form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

impl State {
    fn answer(&mut self, seen: &Seen) -> Reply {
        let origin = format!("http://{}", seen.header("host").unwrap());
        let body = match &*seen.target {
            "/mcp" => return self.serve(seen, &origin),
            "/resource" => {
                json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]})
            }
            "/.well-known/oauth-authorization-server" => json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
                "code_challenge_methods_supported": ["S256"],
                "token_endpoint_auth_methods_supported": ["client_secret_post"],
            }),
            "/register" => json!({"client_id": "registered", "redirect_uris": []}),
            "/token" => {
                let form = form(&seen.body);
                assert_eq!(form["resource"], format!("{origin}/mcp"));
                if let Some(token) = form.get("refresh_token") {
                    let is_spent = *token != format!("refresh-token-{}", self.token);
                    if let Some((status, error)) =
                        self.refusal.or(is_spent.then_some((400, "invalid_grant")))
                    {
                        return Reply::json(status, json!({"error": error}));
                    }
                }
                std::thread::sleep(self.delay);
                self.token += 1;
                self.is_access_revoked = false;
                json!({
                    "token_type": "Bearer",
                    "access_token": format!("access-token-{}", self.token),
                    "refresh_token": format!("refresh-token-{}", self.token),
                })
            }
            _ => return Reply::new(404, ""),
        };
        Reply::json(200, body)
    }

    fn serve(&self, seen: &Seen, origin: &str) -> Reply {
        let refuse = |status, rest| {
            let challenge = format!(r#"Bearer resource_metadata="{origin}/resource", {rest}"#);
            Reply::new(status, "").header("WWW-Authenticate", &challenge)
        };
        let bearer = format!("Bearer access-token-{}", self.token);
        if self.is_access_revoked || seen.header("authorization") != Some(&bearer) {
            return refuse(401, r#"scope="read""#);
        }
        let message: Value = serde_json::from_str(&seen.body).unwrap();
        let result = match message["method"].as_str().unwrap() {
            "server/discover" => json!({"supportedVersions": ["2026-07-28"], "capabilities": {}}),
            "tools/list" => json!({"tools": tools(&["read", "write"])}),
            _ if message["params"]["name"] == "write" && !self.scopes.contains("write") => {
                return refuse(403, r#"error="insufficient_scope", scope="write""#);
            }
            _ => json!({"content": [{"type": "text", "text": bearer}]}),
        };
        Reply::json(200, json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    }
}

impl World {
    fn new() -> World {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let server = Server::start(move |seen| shared.lock().unwrap().answer(seen));
        World { server, state, store: Keychain::default() }
    }

    async fn start(&self, oauth: OAuth) -> (Client, Runtime) {
        let server = Upstream::remote("r", self.server.url("/mcp")).with_oauth(oauth);
        let client = Client::builder().server(server).login_store(self.store.clone());
        let client =
            client.login_advice(|name| format!("Log in to {name}.")).connect().await.unwrap();
        let runtime = Runtime::builder().import(&client).build().unwrap();
        (client, runtime)
    }

    /// Approves a login, and gives the scopes that it asked for.
    async fn log_in(&self, client: &Client) -> String {
        let login = client.login("r", &[]).await.unwrap();
        let query = form(login.url().split_once('?').unwrap().1);
        assert_eq!(query["code_challenge_method"], "S256");
        self.state.lock().unwrap().scopes = query["scope"].clone();
        login.finish(&format!(" '?code=c&state={}'\n", query["state"])).await.unwrap();
        query["scope"].clone()
    }

    async fn logged_in() -> (World, Client, Runtime) {
        let world = World::new();
        let (client, runtime) = world.start(OAuth::default()).await;
        world.log_in(&client).await;
        (world, client, runtime)
    }
}

#[test]
async fn a_login_is_asked_for_and_then_kept_in_the_hosts_store() {
    let world = World::new();
    let (client, runtime) = world.start(OAuth::default()).await;
    let status = client.status().remove(0);
    assert!(status.needs_login);
    assert_has(status.problem.unwrap().message(), "it needs a login. Log in to r.");
    assert_has(runtime.guidance(), "Log in to r.");

    assert_eq!(world.log_in(&client).await, "read");
    assert_eq!(runtime.ok("r__read", json!({})).await, "Bearer [secret:login.r]");
    let (second, runtime) = world.start(OAuth::default()).await;
    runtime.ok("r__read", json!({})).await;
    assert!(second.logout("r").await.unwrap() && world.store.0.lock().unwrap().is_empty());
    assert_has(runtime.fails(ErrorKind::Failed, "r__read", json!({})).await, "Log in to r.");
}

#[test]
async fn a_token_that_ends_early_is_renewed_once_for_all_calls() {
    let (world, _client, runtime) = World::logged_in().await;
    world.state.lock().unwrap().is_access_revoked = true;
    futures_util::future::join_all((0..8).map(|_| runtime.ok("r__read", json!({})))).await;
    assert_eq!(world.state.lock().unwrap().token, 2);
}

#[test]
async fn only_a_lasting_refusal_to_renew_ends_the_login() {
    let (world, client, runtime) = World::logged_in().await;
    let refuse = |refusal| {
        let mut state = world.state.lock().unwrap();
        state.is_access_revoked = true;
        state.refusal = refusal;
    };
    refuse(Some((503, "temporarily_unavailable")));
    assert_has(
        runtime.fails(ErrorKind::Failed, "r__read", json!({})).await,
        "could not be renewed",
    );
    refuse(None);
    runtime.ok("r__read", json!({})).await;
    refuse(Some((400, "invalid_grant")));
    assert_has(
        runtime.fails(ErrorKind::Failed, "r__read", json!({})).await,
        "no longer valid. Log in",
    );
    world.log_in(&client).await;
    runtime.ok("r__read", json!({})).await;
}

#[test]
async fn a_scope_that_one_process_lacks_is_added_to_the_login_of_another() {
    let (world, _client, runtime) = World::logged_in().await;
    assert_has(
        runtime.fails(ErrorKind::Failed, "r__write", json!({})).await,
        "more scopes (write)",
    );
    runtime.ok("r__read", json!({})).await;
    assert_eq!(world.log_in(&world.start(OAuth::default()).await.0).await, "read write");
    runtime.ok("r__write", json!({})).await;
}

#[test]
async fn a_client_of_the_users_own_is_not_registered_and_keeps_its_secret_for_renewals() {
    let world = World::new();
    let oauth = OAuth::default().with_client_id("mine").with_client_secret("s3cret");
    let (client, runtime) = world.start(oauth.with_scopes(["all"])).await;
    assert_eq!(world.log_in(&client).await, "all");
    world.state.lock().unwrap().is_access_revoked = true;
    runtime.ok("r__read", json!({})).await;
    let seen = world.server.seen();
    assert!(seen.iter().all(|seen| seen.target != "/register"));
    let secrets = seen
        .iter()
        .filter(|it| it.target == "/token")
        .map(|it| form(&it.body)["client_secret"].clone());
    assert_eq!(Vec::from_iter(secrets), ["s3cret"; 2]);
}

#[test]
async fn an_answer_to_another_login_or_a_refusal_stores_nothing() {
    let world = World::new();
    let (client, _) = world.start(OAuth::default()).await;
    let login = client.login("r", &[]).await.unwrap();
    let state = &form(login.url())["state"];
    for wrong in ["http://127.0.0.1/callback?code=c&state=other", login.url()] {
        assert_eq!(login.finish(wrong).await.unwrap_err().kind(), ErrorKind::InvalidArguments);
    }
    let refused = login.finish(&format!("error=access_denied&state={state}")).await.unwrap_err();
    assert_has(refused.message(), "refused: access_denied");
    assert!(world.store.0.lock().unwrap().is_empty());
}

#[test]
async fn a_token_goes_to_no_other_server_of_the_same_name() {
    let (world, ..) = World::logged_in().await;
    let other = World { store: world.store.clone(), ..World::new() };
    other.start(OAuth::default()).await;
    assert!(other.server.count() > 0);
    assert!(other.server.seen().iter().all(|seen| seen.header("authorization").is_none()));
}

#[test]
async fn a_shutdown_waits_for_a_token_that_is_being_renewed() {
    let (world, client, runtime) = World::logged_in().await;
    *world.state.lock().unwrap() = State {
        token: 1,
        is_access_revoked: true,
        delay: Duration::from_millis(300),
        ..State::default()
    };
    let is_renewing = || world.server.last().body.contains("refresh_token");
    tokio::select! {
        _ = runtime.ok("r__read", json!({})) => {}
        () = eventually(is_renewing) => {}
    }
    client.shutdown().await;
    assert_has(world.store.0.lock().unwrap().values().next().unwrap(), "refresh-token-2");
}

#[test]
async fn a_scope_that_the_user_has_refused_is_not_asked_for_again() {
    let (world, client, runtime) = World::logged_in().await;
    assert_has(runtime.fails(ErrorKind::Failed, "r__write", json!({})).await, "more scopes");
    let login = client.login("r", &[]).await.unwrap();
    let refusal = format!("error=access_denied&state={}", form(login.url())["state"]);
    login.finish(&refusal).await.unwrap_err();
    assert!(!world.store.0.lock().unwrap().values().next().unwrap().contains("write"));
    runtime.ok("r__read", json!({})).await;
}

#[test]
async fn a_wrong_key_is_not_taken_for_a_missing_login() {
    let server = Server::always(Reply::new(401, "Unknown key."));
    let upstream = Upstream::remote("r", server.url("/mcp")).with_header("X-Api-Key", "0123456789");
    let status = Client::builder().server(upstream).connect().await.unwrap().status().remove(0);
    assert!(!status.needs_login);
    assert_has(status.problem.unwrap().message(), "Unknown key.");
}
