//! What a command can reach on the network. Every server here is our own, on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use haft::{Call, ErrorKind::*};
use serde_json::json;

use crate::fixture::{Expect, Folder, approves_beforehand, assert_has, failed, sandboxed};

/// A server that replies with the first line of each request, and counts them.
fn echo_server() -> (u16, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let count = Arc::new(AtomicUsize::new(0));
    let port = listener.local_addr().unwrap().port();
    let counter = count.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            counter.fetch_add(1, Ordering::SeqCst);
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            _ = writeln!(stream, "got {}", head.first().map_or("", |line| line));
        }
    });
    (port, count)
}

/// A command that sends a request to a port of the sandbox's loopback.
fn request(port: impl std::fmt::Display, line: &str) -> String {
    format!(r"exec 3<>/dev/tcp/127.0.0.1/{port} && printf '{line} HTTP/1.1\r\n\r\n' >&3 && cat <&3")
}

const PROXY: &str = "${HTTP_PROXY##*:}";

#[test]
async fn the_hosts_loopback_is_closed_unless_a_port_is_let_in() {
    let folder = Folder::new();
    let (open, _) = echo_server();
    let (shut, reached) = echo_server();
    let builder = folder.builder().allow("net(*)").allow(format!("net(localhost:{open})"));
    let runtime = sandboxed(builder.approver(approves_beforehand));
    assert_eq!(runtime.ok("bash", json!(request(open, "GET /"))).await, "got GET / HTTP/1.1\n");
    runtime
        .fails(Failed, "bash", json!(request(shut, "GET /")))
        .await
        .because("Connection refused");
    for line in [format!("GET http://127.0.0.1:{shut}/"), format!("CONNECT 0x7f.1:{shut}")] {
        let text = runtime.ok("bash", json!(request(PROXY, &line))).await;
        assert_has(&text, "403 Forbidden");
        assert_has(&text, &format!("blocked localhost:{shut}"));
    }
    assert_eq!(reached.load(Ordering::SeqCst), 0);

    runtime.ok("bash", json!({"command": request(shut, "GET /"), "allow_hosts": [format!("localhost:{shut}")]})).await;
    runtime
        .fails(Failed, "bash", json!(request(shut, "GET /")))
        .await
        .because("Connection refused");
    assert_eq!(reached.load(Ordering::SeqCst), 1);
}

#[test]
async fn the_proxy_applies_the_method_of_a_rule() {
    let folder = Folder::new();
    let (port, reached) = echo_server();
    let runtime = sandboxed(folder.builder().allow(format!("net(GET localhost:{port})")));
    let through = |line: String| runtime.ok("bash", json!(request(PROXY, &line)));
    assert_eq!(
        through(format!("GET http://localhost:{port}/a?b")).await,
        "got GET /a?b HTTP/1.1\n"
    );
    assert_has(through(format!("POST http://localhost:{port}/")).await, "403");
    assert_has(through(format!("CONNECT localhost:{port}")).await, "403");
    assert_has(through("nonsense".into()).await, "400");
    runtime
        .fails(ApprovalRequired, "bash", json!(request(port, "POST /")))
        .await
        .because("Connection refused");
    assert_eq!(reached.load(Ordering::SeqCst), 1);
}

#[test]
async fn a_jobs_server_is_there_for_its_caller_and_can_be_published() {
    let source = r#"
        #include <arpa/inet.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(int count, char **arguments) {
            struct sockaddr_in at = {AF_INET, htons(atoi(arguments[1])), {htonl(INADDR_LOOPBACK)}};
            int server = socket(AF_INET, SOCK_STREAM, 0);
            if (bind(server, (void *)&at, sizeof at) || listen(server, 4)) return 1;
            puts("ready"), fflush(stdout);
            for (;;) { int client = accept(server, 0, 0); dprintf(client, "hello"); close(client); }
        }"#;
    let folder = Folder::with(&[("server.c", source)]);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let runtime = sandboxed(folder.builder().approver(approves_beforehand));
    runtime.ok("build", json!("cc server.c -o server")).await;
    runtime
        .ok(
            "bash",
            json!({"command": format!("./server {port}"), "background": true, "expose": [port]}),
        )
        .await;
    runtime.ok("job", json!({"action": "wait", "until": "ready"})).await;

    let connect = format!("cat < /dev/tcp/127.0.0.1/{port}");
    assert_eq!(runtime.ok("bash", json!(connect)).await, "hello");
    let stranger = runtime.call(Call::new("bash", connect).with_caller("other")).await;
    failed(Failed, &stranger).because("Connection refused");
    let mut greeting = String::new();
    TcpStream::connect(("127.0.0.1", port)).unwrap().read_to_string(&mut greeting).unwrap();
    assert_eq!(greeting, "hello");
}
