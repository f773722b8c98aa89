//! Peers that send and do not read.

use std::{
    io::{BufRead, BufReader, ErrorKind, Read, Write},
    net::TcpStream,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Stdio},
    sync::mpsc,
    time::Duration,
};

use serde_json::{Value, json};

#[cfg(target_os = "linux")]
use crate::fixture::peak_memory;
use crate::fixture::{Client, HAFT, Home, assert_has, error_of, text_of};

/// How long a test waits for something that should come at once.
const DEADLINE: Duration = Duration::from_secs(30);

/// A write that has made no progress for this long shows that haft has stopped reading.
const STALL: Duration = Duration::from_secs(1);

/// Several times as many requests as haft and the sockets hold between them.
const MAX_REQUESTS: usize = 100_000;

/// A `haft serve`, which is killed when this is dropped.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Server {
    /// Starts a session on a socket, which unlike a pipe can have timeouts. haft's end of it does
    /// not block, as some parents leave it.
    fn on_stdio(home: &Home, flags: &[&str]) -> (Server, BufReader<UnixStream>) {
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        theirs.set_nonblocking(true).unwrap();
        ours.set_read_timeout(Some(DEADLINE)).unwrap();
        ours.set_write_timeout(Some(STALL)).unwrap();
        let mut command = home.command(HAFT);
        command.arg("serve").args(flags).stdin(OwnedFd::from(theirs.try_clone().unwrap()));
        let server = Server(command.stdout(OwnedFd::from(theirs)).spawn().unwrap());

        let info = json!({"name": "test", "version": "0"});
        let hello =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info});
        ours.write_all(request(0, "initialize", hello).as_bytes()).unwrap();
        let mut socket = BufReader::new(ours);
        assert_has(read_line(&mut socket), "serverInfo");
        (server, socket)
    }
}

fn request(id: usize, method: &str, params: Value) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
}

fn read_line(from: &mut BufReader<impl Read>) -> String {
    let mut line = String::new();
    assert_ne!(from.read_line(&mut line).unwrap(), 0, "haft has hung up");
    line
}

/// Sends messages until haft takes no more, and says how many it took whole.
fn flood(socket: &mut impl Write, message: impl Fn(usize) -> String) -> usize {
    for sent in 0..MAX_REQUESTS {
        if let Err(error) = socket.write_all(message(sent + 1).as_bytes()) {
            assert_eq!(error.kind(), ErrorKind::WouldBlock);
            return sent;
        }
    }
    panic!("haft took {MAX_REQUESTS} messages whose replies were not read");
}

#[test]
fn a_client_that_does_not_read_is_not_read_until_it_does() {
    let kinds: [fn(usize) -> String; 4] = [
        |id| request(id, "ping", json!({})),
        |id| request(id, "no/such/method", json!({})),
        |id| request(id, "tools/call", json!({"name": "no_such_tool"})),
        |_| "this line is not JSON\n".to_owned(),
    ];
    let home = Home::with(&[]);
    for message in kinds {
        let (_server, mut socket) = Server::on_stdio(&home, &[]);
        for _ in 0..flood(socket.get_mut(), message) {
            assert_has(read_line(&mut socket), "jsonrpc");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn results_that_are_not_read_do_not_pile_up() {
    let home = Home::with(&[("f", &format!("{}\n", "x".repeat(999)).repeat(25))]);
    let (server, mut socket) = Server::on_stdio(&home, &[]);
    let params = json!({"name": "read", "arguments": {"path": "f"}});
    let read = |id| request(id, "tools/call", params.clone());
    socket.get_mut().write_all(read(0).as_bytes()).unwrap();
    assert!(read_line(&mut socket).len() > 25_000);
    let before = peak_memory(&server.0);

    let sent = flood(socket.get_mut(), read);
    let grown = peak_memory(&server.0) - before;
    assert!(grown < 64, "it grew by {grown} MiB for {sent} requests");
}

#[test]
fn a_busy_server_still_hears_answers_and_cancellations() {
    const CALLS: u64 = 300;
    let home = Home::with(&[("../haft.toml", &format!("limits.pending_calls = {CALLS}"))]);
    let flags = ["--ask", "tool(ls)", "--config", "../haft.toml"];
    let mut client = Client::start(&home, "2025-11-25", json!({"elicitation": {}}), &flags);
    let ls = json!({"name": "ls", "arguments": {}});
    let ids: Vec<u64> = (0..=CALLS).map(|_| client.begin("tools/call", ls.clone())).collect();
    let mut forms = Vec::new();
    let mut next_result = |client: &mut Client| loop {
        let message = client.receive();
        if message.get("result").is_some() {
            return message;
        }
        forms.push(message);
    };
    let refused = next_result(&mut client);
    assert_eq!(refused["id"], ids[CALLS as usize]);
    assert_has(text_of(&refused["result"]), "300 calls are pending");

    // Some of these wait for an approval, and the rest have not started.
    for id in &ids[1..] {
        let params = json!({"requestId": id});
        client
            .send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}));
    }
    let ping = client.begin("ping", json!({}));
    assert_eq!(next_result(&mut client)["id"], ping);
    if forms.is_empty() {
        forms.push(client.receive());
    }
    let accept =
        |form: &Value| json!({"jsonrpc": "2.0", "id": form["id"], "result": {"action": "accept"}});
    for form in &forms {
        client.send(accept(form));
    }
    let first = loop {
        match client.receive() {
            message if message.get("result").is_some() => break message,
            form if form.get("id").is_some() => client.send(accept(&form)),
            _ => {}
        }
    };
    assert_eq!(first["id"], ids[0]);
    assert_eq!(error_of(&first["result"]), None);
}

#[test]
fn an_http_client_that_does_not_read_is_not_read() {
    let home = Home::with(&[]);
    let mut command = home.command(HAFT);
    let mut server =
        Server(command.args(["serve", "--http", "0"]).stderr(Stdio::piped()).spawn().unwrap());
    let mut errors = BufReader::new(server.0.stderr.take().unwrap());
    let (announce, announced) = mpsc::channel();
    std::thread::spawn(move || announce.send(read_line(&mut errors)));
    let line = announced.recv_timeout(DEADLINE).unwrap();
    let address = line.split_once("http://").unwrap().1.trim().trim_end_matches("/mcp");

    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "0"},
    });
    let body = request(1, "tools/list", json!({"_meta": meta}));
    let post = format!(
        "POST /mcp HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\n\
         accept: application/json, text/event-stream\r\nmcp-protocol-version: 2026-07-28\r\n\
         mcp-method: tools/list\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    socket.set_write_timeout(Some(STALL)).unwrap();
    flood(&mut socket, |_| post.clone());
    assert_has(read_line(&mut BufReader::new(socket)), "200 OK");
}

#[test]
#[cfg(target_os = "linux")]
fn responses_that_an_imported_server_does_not_read_do_not_pile_up() {
    // It sends 96 pings with ids of 1 MiB, and reads nothing until it has.
    let noisy = r#"id=$(head -c 1048576 /dev/zero | tr '\0' x)
        for _ in {1..96}; do echo "{\"id\":\"$id\",\"method\":\"ping\"}"; done; exec "$@""#;
    let script = crate::mcp_script::Script::with(&["a"]);
    let command = [["bash", "-c", noisy, "noisy"].map(String::from).to_vec(), script.command("")];
    let servers = json!({"mcpServers": {"s": {"command": command.concat(), "legacy": true}}});
    let home = Home::with(&[("../mcp.json", &servers.to_string())]);
    let idle = peak_memory(&Server::on_stdio(&home, &[]).0.0);
    let (server, _socket) = Server::on_stdio(&home, &["--mcp-config", "../mcp.json"]);
    let grown = peak_memory(&server.0).saturating_sub(idle);
    assert!(grown < 48, "it grew by {grown} MiB");
}
