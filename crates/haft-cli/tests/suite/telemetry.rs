//! Export to a collector on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc::{Receiver, Sender, channel},
};

use serde_json::{Value, json};

use crate::{
    fixture::{HAFT, Home, Ran, assert_has, run},
    harness::TIMEOUT,
};

/// Takes one request, and passes on its first line and its body.
fn collect(stream: TcpStream, send: &Sender<(String, Value)>) {
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let body = serde_json::from_reader(reader.take(length.unwrap())).unwrap();
    (&stream)
        .write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}")
        .unwrap();
    _ = send.send((head[0].clone(), body));
}

/// Runs haft beside a collector. Gives what it printed, and what the collector gets.
fn export(arguments: &[&str], input: &str) -> (Ran, Receiver<(String, Value)>) {
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    let (send, received) = channel();
    std::thread::spawn(move || {
        for stream in collector.incoming() {
            collect(stream.unwrap(), &send);
        }
    });

    let home = Home::with(&[]);
    let mut haft = home.command(HAFT);
    haft.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json");
    (run(haft.args(arguments), input), received)
}

#[test]
fn a_call_becomes_a_span_and_a_duration() {
    let (ran, received) = export(&["call", "read", "private-name", "--json"], "");
    assert_eq!(ran.err, "");
    let outcome: Value = serde_json::from_str(&ran.out).unwrap();

    let (request, traces) = received.recv_timeout(TIMEOUT).unwrap();
    assert_has(request, "POST /v1/traces");
    let span = &traces["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
    let attribute = |key: &str| {
        let found =
            span["attributes"].as_array().unwrap().iter().find(|attribute| attribute["key"] == key);
        found.unwrap()["value"]["stringValue"].as_str().unwrap()
    };
    assert_eq!(
        (&span["name"], &span["kind"], &span["status"]["code"]),
        (&"execute_tool read".into(), &1.into(), &2.into())
    );
    assert_eq!(
        ["gen_ai.operation.name", "gen_ai.tool.name", "error.type"].map(attribute),
        ["execute_tool", "read", "not_found"]
    );
    assert_eq!(attribute("gen_ai.tool.call.id"), outcome["id"]);
    assert!(!traces.to_string().contains("private-name"));
    assert_has(
        received.recv_timeout(TIMEOUT).unwrap().1.to_string(),
        "gen_ai.execute_tool.duration",
    );
}

#[test]
fn a_span_joins_the_trace_that_its_request_names() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
    const PARENT: &str = "00f067aa0ba902b7";
    let header = format!("00-{TRACE}-{PARENT}-01");
    let meta = json!({
        "traceparent": header,
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    for (method, params) in [
        ("tools/call", json!({"name": "ls", "arguments": {}, "_meta": meta})),
        ("haft/list", json!({"path": ".", "options": {"traceparent": header}})),
    ] {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let (_, received) = export(&["serve"], &format!("{request}\n"));
        let (_, traces) = received.recv_timeout(TIMEOUT).unwrap();
        let span = &traces["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
        assert_eq!([&span["traceId"], &span["parentSpanId"]], [TRACE, PARENT], "{method}");
    }
}
