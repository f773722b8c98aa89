//! A home folder with a project in it, and a plain JSON-RPC client.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, ChildStdin, Command, ExitStatus, Stdio},
    sync::mpsc::{Receiver, channel},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{TIMEOUT, no_sandbox};

pub const HAFT: &str = env!("CARGO_BIN_EXE_haft");

pub struct Home {
    folder: tempfile::TempDir,
}

/// What a command printed, and how it ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// Checks that the command failed with this exit code, and said why.
    #[track_caller]
    pub fn assert_failed(&self, code: i32, reason: &str) {
        assert!(self.code == code && self.err.contains(reason), "no {reason:?} in {self:?}");
    }
}

impl Home {
    /// The files are in the project, whose folder is `w`.
    pub fn with(files: &[(&str, &str)]) -> Home {
        let home = Home { folder: tempfile::tempdir().unwrap() };
        fs::create_dir(home.path("")).unwrap();
        for (path, content) in files.iter() {
            home.put(path, content);
        }
        home
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join("w").join(path)
    }

    pub fn put(&self, path: &str, content: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn text(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path(path)).ok()
    }

    /// A program that runs in the project, with nothing from our own environment but `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.folder.path()).current_dir(self.path(""));
        command
    }

    pub fn haft(&self, arguments: &[&str]) -> Ran {
        run(self.command(HAFT).args(arguments), "")
    }

    pub fn has_namespaces(&self) -> bool {
        !self.haft(&["doctor"]).out.contains("no user namespaces")
    }

    /// Skips the test if the sandbox that this project's commands get is incomplete.
    #[track_caller]
    pub fn require_sandbox(&self) {
        let report = self.haft(&["doctor"]).out;
        let missing: Vec<_> =
            report.lines().filter_map(|line| line.find("NO:").map(|at| &line[at..])).collect();
        if !missing.is_empty() {
            no_sandbox(missing.join("; "));
        }
    }
}

pub fn run(command: &mut Command, input: &str) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = Pid::from_child(&child);
    let input = input.to_owned();
    let (send, ended) = channel();
    thread::spawn(move || {
        // A program that has no use for its input may have closed it.
        _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        _ = send.send(child.wait_with_output());
    });
    let Ok(output) = ended.recv_timeout(TIMEOUT) else {
        _ = kill_process(pid, Signal::KILL);
        panic!("{command:?} did not end");
    };
    let output = output.unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out, err }
}

/// Waits until `holds` is true.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < TIMEOUT, "it never came true");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Waits for a process to end by itself.
#[track_caller]
pub fn exit_status(child: &mut Child) -> ExitStatus {
    eventually(|| child.try_wait().unwrap().is_some());
    child.wait().unwrap()
}

/// The most memory that a process has had, in MiB.
#[cfg(target_os = "linux")]
pub fn peak_memory(child: &Child) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() >> 10
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in {:.3000}", text.as_ref());
}

/// A client that can also send what no real one would.
pub struct Client {
    pub server: Child,
    input: ChildStdin,
    messages: Receiver<Value>,
    /// What revision 2026-07-28 wants in every request.
    meta: Option<Value>,
    next_id: u64,
    pub greeting: Value,
}

impl Client {
    /// A client that has said nothing yet.
    pub fn spawn(home: &Home, flags: &[&str]) -> Client {
        let mut command = home.command(HAFT);
        let mut server = command
            .arg("serve")
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let input = server.stdin.take().unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        let (send, messages) = channel();
        thread::spawn(move || {
            output
                .lines()
                .try_for_each(|line| send.send(serde_json::from_str(&line.unwrap()).unwrap()))
        });

        Client { server, input, messages, meta: None, next_id: 0, greeting: Value::Null }
    }

    pub fn start(home: &Home, revision: &str, capabilities: Value, flags: &[&str]) -> Client {
        let mut client = Client::spawn(home, flags);
        let info = json!({"name": "test", "version": "0"});
        if revision >= "2026-07-28" {
            client.meta = Some(json!({
                "io.modelcontextprotocol/protocolVersion": revision,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
                "io.modelcontextprotocol/clientInfo": info,
            }));
            client.greeting = client.request("server/discover", json!({}))["result"].take();
        } else {
            let hello = json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": info});
            client.greeting = client.request("initialize", hello)["result"].take();
            client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        client
    }

    pub fn send_bytes(&mut self, line: &[u8]) {
        self.input.write_all(&[line, b"\n"].concat()).unwrap();
    }

    pub fn send(&mut self, message: Value) {
        self.send_bytes(message.to_string().as_bytes());
    }

    pub fn receive(&mut self) -> Value {
        self.messages.recv_timeout(TIMEOUT).expect("the server said nothing")
    }

    /// Sends a request, and gives its id.
    pub fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        self.next_id += 1;
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        self.send(
            json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params}),
        );
        self.next_id
    }

    /// Sends a request, and gives the next message.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        self.receive()
    }

    /// Starts a command, and waits until it has printed something. Its result is the next message.
    #[cfg(target_os = "linux")]
    pub fn start_command(&mut self, command: &str) {
        let call = json!({"name": "bash", "arguments": {"command": command}, "_meta": {"progressToken": 1}});
        self.request("tools/call", call);
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))["result"].take()
    }

    /// The result of a request, whatever the server announces before it.
    #[cfg(target_os = "linux")]
    pub fn reply_to(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        let mut messages = std::iter::repeat_with(|| self.receive());
        messages.find(|message| message.get("id").is_some()).unwrap()["result"].take()
    }

    /// Makes a call, and fills in each form with `decision`. Gives the questions, and the result.
    #[cfg(target_os = "linux")]
    pub fn call_answering(
        &mut self,
        tool: &str,
        arguments: Value,
        decision: &str,
    ) -> (Vec<String>, Value) {
        let mut questions = Vec::new();
        let mut message = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        while let Some(question) = message["params"]["message"].as_str() {
            questions.push(question.to_owned());
            let answer = json!({"action": "accept", "content": {"decision": decision}});
            self.send(json!({"jsonrpc": "2.0", "id": message["id"], "result": answer}));
            message = self.receive();
        }
        (questions, message["result"].take())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

/// The form in the result of a first round.
pub fn form_in(result: &Value) -> Option<&Value> {
    result["inputRequests"].as_object()?.values().next()
}

/// The `inputResponses` that give `reply` to that form.
pub fn responses(result: &Value, reply: Value) -> Value {
    let names = result["inputRequests"].as_object().into_iter().flat_map(|forms| forms.keys());
    names.map(|name| (name.clone(), reply.clone())).collect()
}

pub fn text_of(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}"))
}

/// Checks that a tool's result is an error of this kind, for this reason.
#[track_caller]
pub fn assert_error(result: &Value, kind: &str, reason: &str) {
    assert_eq!(error_of(result), Some(kind), "{result}");
    assert_has(text_of(result), reason);
}

pub fn error_of(result: &Value) -> Option<&str> {
    result["_meta"]["haft/error"].as_str()
}
