//! `haft.toml`, and the recipes that the manual gives for it.

use haft::{Config, ErrorKind::*, Runtime, policy::Mode};
use serde_json::json;

use crate::{
    fixture::{Expect, Folder, assert_has, utf16le},
    policy::opaque,
};

fn load(folder: &Folder, text: &str) -> haft::Result<Runtime> {
    folder.put("conf/haft.toml", text);
    Config::load(folder.path("conf/haft.toml"), &folder.root)?
        .apply(folder.builder().tool(opaque))
        .build()
}

#[test]
async fn a_project_section_adds_to_the_top() {
    let folder = Folder::with(&[("f", "1\n2\n")]);
    let text = format!(
        "\u{feff}mode = 'ask'\r\nexclude_tools = ['copy']\r\n[limits]\r\noutput_lines = 1\r\ntimeout = 1.5\r\n\
         [policy]\r\ndeny = [{{ rule = 'tool(move)', say = 'Says ${{CARGO_PKG_NAME}}, $${{HOME}}.', instead = 'patch' }}]\r\n\
         [project.{root:?}]\r\nmode = 'Read_Only'\r\npolicy.allow = ['write(out/**)']\r\n\
         [project.'/elsewhere']\r\nmode = '${{NOT_SET_HERE}}'\r\n\
         [project.{parent:?}]\r\nmode = 'unrestricted'\r\npolicy.require_approval = ['ls']\r\n",
        root = folder.root,
        parent = folder.root.parent().unwrap(),
    );
    let runtime = load(&folder, &text).unwrap();
    assert_eq!(runtime.rules().mode(), Mode::ReadOnly);
    assert_eq!(runtime.limits().timeout.as_millis(), 1500);
    assert!(runtime.tool("copy").is_none());
    assert_has(runtime.ok("read", json!("f")).await, "offset=2");
    runtime.ok("write", json!({"path": "out/f", "content": ""})).await;
    runtime.fails(ApprovalRequired, "ls", json!({})).await.because("set to require approval");
    let refusal =
        runtime.fails(Denied, "move", json!({"source": "out/f", "destination": "out/g"})).await;
    assert_has(refusal, "Says haft, ${HOME}. Use `patch` instead.");
}

#[test]
fn an_error_names_the_file_the_line_and_the_key() {
    for (text, message) in [
        ("\nmod = 'ask'", "line 2, `mod`: Unknown key `mod`. Did you mean `mode`?"),
        ("mode = 'fast'", "line 1, `mode`: Unknown mode `fast`"),
        ("[policy]\n\ndenny = []", "line 3, `policy.denny`"),
        ("[policy]\ndeny = 'read(x)'", "line 2, `policy.deny`"),
        (
            "[policy]\ndeny = [\n'read(x)',\n'reed(x)',\n]",
            "line 4, `policy.deny[1]`: The rule `reed(x)`",
        ),
        ("[policy]\ndeny = [{rule = 'read(x)', sya = ''}]", "line 2, `policy.deny[0].sya`"),
        (
            "[policy]\nallow = ['read(${NOT_SET_HERE})']",
            "line 2, `policy.allow`: the environment variable NOT_SET_HERE",
        ),
        (
            "[policy]\nrequire_approval = ['wirte']",
            "line 2, `policy.require_approval`: Unknown tool",
        ),
        ("[policy.default]\nread = 'maybe'", "line 2, `policy.default.read`"),
        ("[limits]\noutput_bytes = 5", "line 2, `limits.output_bytes`"),
        ("[limits]\nentries = -1", "line 2, `limits.entries`"),
        ("[limits]\ntimeout = 0", "line 2, `limits.timeout`"),
        ("tools = ['reed']", "line 1, `tools`"),
        ("secrets = ['NOT_SET_HERE']", "line 1, `secrets[0]`"),
        ("[project.'/elsewhere']\nmod = 'ask'", "line 2, `project.\"/elsewhere\".mod`"),
        ("[project.relative]", "line 1, `project.\"relative\"`"),
        ("\n\nmode = ask", "line 3"),
    ] {
        assert_has(
            load(&Folder::new(), text).unwrap_err().message(),
            &format!("haft.toml, {message}"),
        );
    }
}

#[test]
async fn no_tool_changes_the_config_in_use_or_the_state_folder() {
    const CONFIGURATION: &str = "haft's own configuration";
    const STATE: &str = "haft's own state folder";
    let folder = Folder::with(&[("f", ""), ("state/journal", "")]);
    folder.put(
        "conf/haft.toml",
        "policy.allow = ['write(conf/haft.toml)', 'write(state/journal)']\n",
    );
    folder.link("link", "conf/haft.toml");
    let config = Config::load(folder.path("link"), &folder.root).unwrap();
    let runtime = config.apply(folder.builder().state_dir(folder.path("state"))).build().unwrap();
    let before = folder.snapshot();
    for (path, reason) in
        [("conf/haft.toml", CONFIGURATION), ("link", CONFIGURATION), ("state/journal", STATE)]
    {
        runtime.fails(Denied, "write", json!({"path": path, "content": ""})).await.because(reason);
        runtime
            .fails(Denied, "patch", json!(format!("*** Delete File: {path}")))
            .await
            .because(reason);
        runtime
            .fails(Denied, "move", json!({"source": "f", "destination": path, "overwrite": true}))
            .await
            .because(reason);
    }
    runtime
        .fails(Denied, "move", json!({"source": "conf", "destination": "other"}))
        .await
        .because(CONFIGURATION);
    runtime.fails(Denied, "read", json!("state/journal")).await.because(STATE);
    assert_eq!(folder.snapshot(), before);
}

/// The TOML under a heading of the manual's page on policy.
fn recipe(heading: &str) -> String {
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/policy.md"))
            .unwrap();
    let section = page.split_once(&format!("### {heading}\n")).unwrap().1;
    section.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0.to_owned()
}

#[test]
async fn the_recipes_do_what_they_say() {
    let write = |path: &str| ("write", json!({"path": path, "content": "x"}));
    let read = |path: &str| ("read", json!(path));
    let large = ("write", json!({"path": "big", "content": "x".repeat(100_001)}));
    for (heading, allowed, stopped, failure) in [
        (
            "Workspace only",
            vec![read("f"), write("f")],
            vec![read("../out"), write("../out")],
            (Denied, "the policy's default"),
        ),
        (
            "Listed paths",
            vec![read("data/a"), write("output/a"), ("grep", json!("a"))],
            vec![read("f"), write("data/a")],
            (Denied, "the policy's default"),
        ),
        (
            "Listed operations",
            vec![read("f"), ("grep", json!("a"))],
            vec![write("f"), ("opaque", json!({}))],
            (Denied, "the policy's default for `tool`"),
        ),
        (
            "Read-only",
            vec![read("f")],
            vec![write("f"), ("delete", json!("f")), ("opaque", json!({}))],
            (Denied, "in read-only mode"),
        ),
        (
            "Blocked names",
            vec![read("f")],
            vec![read("data/users.sqlite"), write("a/private/b")],
            (Denied, "the deny rule `read("),
        ),
        ("Largest write", vec![write("f")], vec![large], (Limit, "One call can add at most")),
        (
            "Ask for side effects",
            vec![read("f")],
            vec![write("f"), ("opaque", json!({}))],
            (ApprovalRequired, "in ask mode"),
        ),
    ] {
        let folder = Folder::with(&[("f", ""), ("data/a", ""), ("../out", "")]);
        let runtime = load(&folder, &recipe(heading)).unwrap();
        for (tool, arguments) in allowed {
            runtime.ok(tool, arguments).await;
        }
        let (kind, reason) = failure;
        for (tool, arguments) in stopped {
            runtime.fails(kind, tool, arguments).await.because(reason);
        }
    }
}

#[test]
async fn a_projects_rules_start_at_the_project() {
    let folder = Folder::with(&[("secrets/s", "")]);
    folder
        .put("haft.toml", format!("project.{:?}.policy.deny = ['read(secrets/**)']", folder.root));
    let config = Config::load(folder.path("haft.toml"), folder.path("secrets")).unwrap();
    let runtime = config.apply(folder.builder().workspace(folder.path("secrets"))).build().unwrap();
    runtime.fails(Denied, "read", json!("s")).await.because("the deny rule `read(secrets/**)`");
}

#[test]
fn a_file_is_read_however_an_editor_saved_it() {
    let folder = Folder::new();
    let load = |bytes: &[u8]| {
        folder.put("haft.toml", bytes);
        Config::load(folder.path("haft.toml"), &folder.root)
    };
    for ending in ["\r", "\r\n"] {
        let text = format!("\u{feff}# Café{ending}mode = 'ask'{ending}");
        for bytes in [utf16le(&text), text.into_bytes()] {
            let runtime = load(&bytes).unwrap().apply(folder.builder()).build().unwrap();
            assert_eq!(runtime.rules().mode(), Mode::Ask);
        }
    }
    for bytes in [&b"# Caf\xE9"[..], &utf16le("mode = 'ask'")] {
        assert_has(load(bytes).unwrap_err().to_string(), "must be saved as UTF-8");
    }
}

#[cfg(feature = "mcp-client")]
#[test]
fn servers_are_read_as_they_are_copied_from_a_readme() {
    let folder = Folder::new();
    let load = |name: &str, text: &str| {
        folder.put(name, text);
        haft::mcp::client::Upstream::load(folder.path(name))
    };
    let json = r#"{"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}}}"#;
    let toml = "[[mcp.server]]\nname = 'a'\ncommand = 'a'";
    for (text, servers) in [
        (format!("```json\n{json}\n```\n"), 2),
        (format!("\r\n```\r\n{json}\r\n```"), 2),
        (json.replace(r#""b"}"#, r#""b", "disabled": "true"}"#), 1),
        (format!("// Ours.\r{json}"), 2),
        (format!("```toml\n{toml}\n```"), 1),
    ] {
        assert_eq!(load("servers", &text).unwrap().len(), servers, "{text}");
    }
    for (name, text, reason) in [
        ("servers", "```json\n{\n\"mcpServers\": ]\n```", "line 3"),
        ("servers", "[[mcp.server]]\nname\u{a0}= 'a'", "has a no-break space"),
        ("servers.json", &format!("Add this:\n{json}"), "not valid JSON"),
        (
            "servers",
            r#"{"mcpServers": {"a": {"command": "a", "disabled": "maybe"}}}"#,
            "`disabled`",
        ),
        ("servers", r#"{"mcpServers": {"a": {"command": "a", "timeout": "soon"}}}"#, "`timeout`"),
    ] {
        assert_has(load(name, text).unwrap_err().to_string(), reason);
    }
}
