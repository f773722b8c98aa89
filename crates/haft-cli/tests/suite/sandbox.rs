//! What the sandbox makes of haft's own process, environment and home folder.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use serde_json::json;

use crate::{
    fixture::{Client, HAFT, Home, assert_has, eventually, run, text_of},
    harness::require_program,
};

/// A project. Skips the test on a machine whose sandbox is incomplete.
#[track_caller]
pub fn sandboxed(files: &[(&str, &str)]) -> Home {
    let home = Home::with(files);
    home.require_sandbox();
    home
}

#[test]
fn our_environment_and_home_folder_are_not_there() {
    let files = [
        ("../notes", "PRIVATE"),
        ("../.cargo/credentials.toml", "PRIVATE"),
        ("../.cargo/own", "1"),
        ("../.gitconfig", "[user]\nname = Me\n"),
    ];
    let home = sandboxed(&files);
    let command = "printenv; cat /proc/*/environ ~/notes ~/.cargo/credentials.toml; git config user.name; \
                   echo 2 >> ~/.cargo/own; cat ~/.cargo/own; echo cached > ${XDG_CACHE_HOME:-~/.cache}/f";
    let ran = run(
        home.command(HAFT).env("X_TOKEN", "PRIVATE").args([
            "call",
            "bash",
            &format!("command={command}"),
        ]),
        "",
    );
    assert!(!ran.out.contains("PRIVATE") && !ran.out.contains("X_TOKEN"), "{ran:?}");
    assert_has(&ran.out, "Me\n12\n");
    assert_eq!((home.text("../.cargo/own").unwrap(), home.text("../.cache/f")), ("1".into(), None));
    assert_eq!(home.haft(&["call", "bash", "cat ${XDG_CACHE_HOME:-~/.cache}/f"]).out, "cached\n");
    // What it keeps, its owner can read and remove.
    let closed = run(home.command("find").args(["../.local", "!", "-perm", "-u=r"]), "");
    assert_eq!((closed.code, closed.out), (0, String::new()));
}

#[test]
fn no_process_outlives_haft_even_if_it_is_killed() {
    let home = sandboxed(&[]);
    require_program("setsid");
    for (mode, digit) in [("workspace", 1), ("unrestricted", 2)] {
        let mark = format!("sleep\x0091.{digit}{}", std::process::id());
        let count = || {
            let lines = std::fs::read_dir("/proc")
                .unwrap()
                .filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
            lines.filter(|line| line.starts_with(mark.as_bytes())).count()
        };
        let mut client = Client::start(&home, "2025-11-25", json!({}), &["--mode", mode]);
        let command = format!("trap '' TERM; setsid {0} & {0}", mark.replace('\0', " "));
        client.call("bash", json!({"command": command, "background": true}));
        eventually(|| count() == 2);
        client.server.kill().unwrap();
        eventually(|| count() == 0);
    }
}

#[test]
fn an_upstream_proxy_is_honoured() {
    let home = sandboxed(&[]);
    let upstream = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:pw@{}", upstream.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in upstream.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            _ = writeln!(stream, "{}", head.join("|"));
        }
    });
    // Any address but `localhost` goes upstream, and only the stand-in ever hears of this one.
    let command = r"exec 3<>/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}; printf 'CONNECT 127.0.0.2:443 HTTP/1.1\r\n\r\n' >&3; cat <&3";
    let mut haft = home.command(HAFT);
    let ran = run(
        haft.env("HTTPS_PROXY", url).args(["call", "bash", command, "--allow", "net(127.0.0.2)"]),
        "",
    );
    assert_eq!(
        ran.out,
        "CONNECT 127.0.0.2:443 HTTP/1.1|Host: 127.0.0.2:443|Proxy-Authorization: Basic bWU6cHc=\n"
    );
}

#[test]
fn output_reaches_an_mcp_client_as_progress() {
    let home = sandboxed(&[]);
    let mut client = Client::start(&home, "2025-11-25", json!({}), &[]);
    let arguments = json!({"command": "echo halfway; until [ -e go ]; do sleep 0.01; done"});
    let progress = client.request(
        "tools/call",
        json!({"name": "bash", "arguments": arguments, "_meta": {"progressToken": 5}}),
    );
    assert_eq!(
        (&progress["params"]["progressToken"], &progress["params"]["message"]),
        (&json!(5), &json!("halfway"))
    );
    home.put("go", "");
    assert_eq!(text_of(&client.receive()["result"]), "halfway\n");
}

#[test]
fn haft_never_runs_a_git_that_a_command_planted() {
    let home = sandboxed(&[("test.pem", "")]);
    let path = format!("{}:{}", home.path("bin").display(), std::env::var("PATH").unwrap());
    let plant =
        r"git init -q; mkdir bin; printf '#!/bin/sh\ntouch ~/escaped' > bin/git; chmod +x bin/git";
    for arguments in [&["call", "bash", plant][..], &["call", "read", "test.pem"], &["doctor"]] {
        run(home.command(HAFT).env("PATH", &path).args(arguments), "");
    }
    assert_eq!((home.text("bin/git").is_some(), home.text("../escaped")), (true, None));
}

#[test]
fn links_on_the_path_are_followed_unless_a_command_could_have_made_them() {
    let home = sandboxed(&[
        ("../apps/tool/bin/tool", ""),
        ("../.local/bin/x", ""),
        ("../papers/bin/p", "PRIVATE"),
    ]);
    std::os::unix::fs::symlink("../../apps/tool/bin/tool", home.path("../.local/bin/tool"))
        .unwrap();
    let path = [
        home.path(".venv/bin"),
        home.path("").with_file_name(".local/bin"),
        "/usr/bin".into(),
        "/bin".into(),
    ];
    let bash = |line| {
        run(
            home.command(HAFT)
                .env("PATH", std::env::join_paths(&path).unwrap())
                .args(["call", "bash", line]),
            "",
        )
    };
    assert_eq!(bash("cat ~/.local/bin/tool && ln -s ~/papers .venv").code, 0);
    assert_has(bash("cat ~/papers/bin/p").err, "allow_read: [");
}

#[test]
fn git_gets_the_users_credentials_only_when_granted() {
    let home = sandboxed(&[("../.gitconfig", "[credential]\nhelper = store\n")]);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    home.put("../.git-credentials", &format!("http://me:pw@{address}\n"));
    let (send, heard) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty());
            for line in head.filter(|line| line.starts_with("Authorization")) {
                _ = send.send(line);
            }
            _ = stream.write_all(
                b"HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\nConnection: close\r\n\r\n",
            );
        }
    });
    let setup = format!("git init -q && git remote add origin http://{address}/r.git");
    assert_eq!(home.haft(&["call", "bash", &setup]).code, 0);

    let net = format!("net({address})");
    assert_has(home.haft(&["call", "bash", "git fetch", "--allow", &net]).err, "use the git tool");
    assert_has(home.haft(&["call", "git", "fetch", "--allow", &net]).err, "git credentials");
    assert!(heard.try_recv().is_err());
    home.haft(&["call", "git", "fetch", "--allow", &net, "--allow", "read(~/.git-credentials)"]);
    assert_eq!(heard.try_recv().unwrap(), "Authorization: Basic bWU6cHc=");
}
