//! What `fuzz/run` feeds its inputs to. Each function panics if a parser does, or breaks a promise,
//! and says whether the input was understood.
//!
//! It is here because some parsers are private, and it is compiled with the tests so as not to rot.

use std::{path::Path, sync::LazyLock};

use haft_logs::report;
use haft_shell as shell;
use serde_json::{Value, json};

use crate::{
    Call, ErrorKind, Outcome, Runtime, SharedTool,
    exec::linux::proxied::Proxied,
    journal::Storage,
    net::Endpoint,
    policy::{Rules, Topic, rules::CompiledRules},
    runtime::{self, Validator},
    store::{MemoryStore, Mount},
    tools,
};

const SOURCE: &str = "def main():\n    port = 80\r\n\n\tport = 80\n    print(“é”)  \nmain()";
const DOCUMENT: &str =
    r#"{"a": [1, -2.5e3, {"b": "é\n"}, null, [true]], "b": {"a": "x", "": {}}, "n": 1e400}"#;

static FILES: LazyLock<MemoryStore> = LazyLock::new(MemoryStore::new);

fn call(tool: &str, arguments: Value) -> Outcome {
    static RUNTIME: LazyLock<(tokio::runtime::Runtime, Runtime)> = LazyLock::new(|| {
        let executor = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let builder = Runtime::builder().mount(Mount::new("/m", FILES.clone()));
        let builder = builder.tools(tools::data()).tool(tools::patch().confined_to("w"));
        (executor.unwrap(), builder.journal(Storage::Off).build().unwrap())
    });
    let (executor, runtime) = &*RUNTIME;
    let outcome = executor.block_on(runtime.call(Call::new(tool, arguments)));
    runtime.forget(crate::call::DEFAULT_CALLER);
    // Input may be refused, but only a fault of ours makes one of these tools fail.
    assert_ne!(outcome.error().map(crate::Error::kind), Some(ErrorKind::Failed), "{outcome:?}");
    outcome
}

fn halves(input: &str) -> (&str, &str) {
    input.split_once('\n').unwrap_or((input, ""))
}

/// A patch in any of the three formats changes nothing unless it succeeds.
pub fn patch(input: &str) -> bool {
    let files = [("w/a", SOURCE), ("w/f", "one\ntwo\nthree\n"), ("w/d/e", "")];
    let try_with = |arguments| {
        FILES.insert("w", "");
        for (path, content) in files.iter() {
            FILES.insert(path, *content);
        }
        let is_whole = || files.iter().all(|(path, it)| FILES.get(path) == Some((*it).into()));
        let is_ok = call("patch", arguments).is_ok();
        assert!(is_ok || is_whole());
        is_ok
    };
    try_with(json!({"edits": input})) | try_with(json!({"edits": input, "path": "a"}))
}

/// The first line is a rule, and the rest is tried as a command, a path and a host.
pub fn rules(input: &str) -> bool {
    let (rule, subject) = halves(input);
    let commands = shell::parse(subject).map(|script| script.commands).unwrap_or_default();
    for command in &commands {
        _ = (command.text(), command.danger(&|_| true), command.removes_git());
        _ = (command.writes_git_config(), shell::Pattern::new(&command.narrowest_pattern()));
    }
    let rules = Rules::default().allow(rule).deny(rule);
    let Ok(book) = CompiledRules::new(rules, Path::new("/w")) else { return false };
    let path = Path::new(subject);
    let by_path = book.read.matches(&Path::new("/w").join(path), path, false, true);
    let by_host = Endpoint::parse(subject).map(|endpoint| book.host(&endpoint, Some("GET")));
    let by_command = commands.iter().map(|command| book.command(Topic::Run, command).0);
    let all = Vec::from_iter(by_command.chain([by_path]).chain(by_host));
    // A rule restricts at least what it would allow.
    assert!(all.iter().all(|matched| matched.allow.is_none() || matched.deny.is_some()));
    all.iter().any(|matched| matched.deny.is_some())
}

/// An expression.
pub fn calculator(input: &str) -> bool {
    call("calculator", json!({"expression": input})).is_ok()
}

/// A question about dates.
pub fn dates(input: &str) -> bool {
    call("datetime", json!({"input": input})).is_ok()
}

/// The first line is a path, and the rest is a document.
pub fn json_paths(input: &str) -> bool {
    let (path, document) = halves(input);
    let document = if document.is_empty() { DOCUMENT } else { document };
    call("json", json!({"path": path, "json": document})).is_ok()
}

/// The arguments for each built-in tool, which once repaired need no more repair.
pub fn repair(input: &str) -> bool {
    static TOOLS: LazyLock<Vec<(SharedTool, Validator)>> = LazyLock::new(|| {
        let checked = |tool: SharedTool| (tool.clone(), Validator::new(tool.spec()).unwrap());
        tools::all().into_iter().map(checked).collect()
    });
    let takes = |(tool, validator): &&(SharedTool, Validator)| {
        let spec = tool.spec();
        let mut arguments = Value::from(input);
        let repaired = runtime::repair(spec, &mut arguments, usize::MAX);
        if repaired.and_then(|()| validator.check(spec, &arguments)).is_err() {
            return false;
        }
        let mut again = arguments.clone();
        runtime::repair(spec, &mut again, usize::MAX).unwrap();
        assert_eq!(again, arguments);
        tool.effects(&arguments).is_ok()
    };
    TOOLS.iter().filter(takes).count() > 0
}

/// The first line is a command, and the rest is what it printed.
pub fn runners(input: &str) -> bool {
    let (command, log) = halves(input);
    let lines = || log.lines().map(String::from);
    _ = report::Build::parse(lines()).summary();
    _ = report::with_filter(command, halves(log).0, &|_| None);
    report::Tests::parse(lines()).summary(command).contains("passed")
}

/// A stream of frames between a host and a guest, or one message of it.
pub fn guest(input: &[u8]) -> bool {
    let messages = crate::guest::connection::messages(input).chain([input.to_vec()]);
    messages.filter(|message| crate::guest::decode(message)).count() > 0
}

/// A request to the sandbox's proxy. What goes on is one whole head, for the host that was decided.
pub fn proxy(mut input: &[u8]) -> bool {
    let Ok(request) = Proxied::read(&mut input) else { return false };
    let head = request.head(Some(""));
    let mut rest = &head[..];
    let again = Proxied::read(&mut rest).map(|again| (again.method, again.endpoint));
    // Two headers more can take a head over its limits, and escapes can lengthen a path.
    if head.len() < 10_000 && head.split(|&byte| byte == b'\n').count() < 100 {
        assert_eq!((again, rest), (Ok((request.method, request.endpoint)), &[][..]));
    }
    true
}

#[test]
fn each_target_reaches_its_parser() {
    let guest = |input: &str| guest(input.as_bytes());
    let proxy = |input: &str| proxy(input.as_bytes());
    let targets: [(&dyn Fn(_) -> _, &str); 9] = [
        (&patch, "f\n<<<<<<< SEARCH\ntwo\n=======\n2\n>>>>>>> REPLACE\n"),
        (&rules, "run(rm *)\ntrue && rm -r x"),
        (&calculator, "2 ^ 0.5"),
        (&dates, "2024-01-31 + 1 month"),
        (&json_paths, "$.a[?@.b]"),
        (&repair, r#"{"file_path": "a", "limit": "3"}"#),
        (&runners, "pytest\n==== 2 passed in 0.01s ===="),
        (&guest, r#"{"File": ["a", "Stat"]}"#),
        (&proxy, "GET http://example.com/a?b HTTP/1.1\r\nAccept: */*\r\n\r\n"),
    ];
    for (target, sample) in targets {
        assert!(target(sample), "{sample}");
        assert!(!target("{\"zq\": (\n"), "{sample}");
    }
}
