//! Secrets stay closed and protected files unchanged, whatever happens while a command runs.

use std::{
    io::{Read, Write},
    net::TcpListener,
    sync::mpsc,
};

use serde_json::json;

use crate::{
    fixture::{Client, assert_error, assert_has, eventually, text_of},
    project::{GUARDED, Project, Way, each},
};

const KEY: &str = "sk-live-4f9a1c";

/// A server of the user's, which answers each connection with `reply` and tells of it.
pub fn server(reply: &'static str) -> (u16, mpsc::Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (tell, reached) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            _ = tell.send(());
            _ = stream.read(&mut [0; 4096]);
            _ = stream.write_all(reply.as_bytes());
        }
    });
    (port, reached)
}

/// Starts a job that runs `then` once the user has done `meanwhile`, and gives its last words.
fn after(project: &Project, meanwhile: &str, then: &str) -> String {
    let mut client = project.serve();
    let command = format!("touch ready; until [ -e go ]; do sleep 0.01; done; {then}");
    client.call("bash", json!({"command": command, "background": true}));
    eventually(|| project.home.path("ready").exists());
    project.sh(&format!("{meanwhile}; touch go"));
    let said = text_of(&client.call("job", json!({"action": "wait"}))).to_owned();
    project.sh("rm ready go");
    said
}

#[test]
fn the_target_of_a_link_called_env_is_secret_too() {
    let script = format!(
        "mkdir config; printf 'KEY={KEY}\\nOWNER=ada\\n' > config/local.conf; ln -s config/local.conf .env"
    );
    each(&GUARDED, &script, |project| {
        assert_has(project.ok("grep", json!({"pattern": "OWNER"})), "No matches");
        project.call("read", json!({"path": "config/local.conf"})).assert_failed(1, "secret file");
        project.refused("cat config/local.conf", "approval_required", "secret file");
        project.refused("mv config other", "approval_required", "secret file");
    });
}

#[test]
fn a_token_in_a_tools_settings_or_a_remotes_url_is_in_no_result() {
    let script = "git init -q; git remote add origin https://me:remote-9f8e7d@example.com/r.git
        echo '//example.com/:_authToken=npm_1a2b3c4d' > .npmrc
        printf '[pypi]\\npassword = pypi-5e6f7a8b\\n' > .pypirc
        echo https://me:stored-3c4d5e@example.com | tee .git-credentials > ~/.git-credentials
        echo npm_1a2b3c4d pypi-5e6f7a8b stored-3c4d5e > copied
        mkdir plain; echo save-exact=true > plain/.npmrc";
    each(&GUARDED, script, |project| {
        for path in [".npmrc", ".pypirc", ".git-credentials"] {
            project.call("read", json!({"path": path})).assert_failed(1, "secret file");
            project.refused(&format!("base64 {path}"), "approval_required", "secret file");
        }
        let said = [
            project.bash("git remote -v; cat copied plain/.npmrc"),
            project.ok("read", json!({"path": ".git/config"})),
            project.ok("grep", json!({"pattern": "."})),
        ];
        assert_has(&said[0], "https://me:[secret:git]@example.com");
        assert_has(&said[0], "save-exact=true");
        for token in ["9f8e7d", "1a2b3c4d", "5e6f7a8b", "3c4d5e"] {
            assert!(!said.concat().contains(token), "{said:?}");
        }
    });
}

#[test]
fn a_tools_settings_that_are_too_large_to_look_through_are_secret() {
    let script =
        "yes '; a comment' | head -c 2000000 > .npmrc; echo _authToken=npm_1a2b3c4d >> .npmrc";
    each(&[Way::Plain], script, |project| {
        project.call("read", json!({"path": ".npmrc"})).assert_failed(1, "secret file");
        project.refused("tail -n 1 .npmrc", "approval_required", "secret file");
    });
}

#[test]
fn a_credential_that_is_saved_while_a_command_runs_is_masked_and_so_is_the_last_one() {
    each(&GUARDED, &format!("echo API_KEY={KEY} | tee .env > old"), |project| {
        let meanwhile = "echo API_KEY=sk-live-77aa01 | tee .env > new
            mkdir -p app; echo TOKEN=tk-live-88bb02 | tee app/.env.local >> new";
        let said = after(project, meanwhile, "cat old new");
        assert_has(&said, &"API_KEY=[secret:API_KEY]\n".repeat(2));
        assert_has(&said, "TOKEN=[secret:TOKEN]");
        let logs = project.sh("cat ~/.local/state/haft/output/*/*");
        assert_has(&logs, "TOKEN=[secret:TOKEN]");
        assert!(!logs.contains("-live-"), "{logs}");
    });
}

#[test]
fn a_credential_that_comes_and_goes_while_a_job_is_silent_is_masked() {
    each(&[Way::Plain], "", |project| {
        let meanwhile = format!(
            "echo API_KEY={KEY} | tee .env > old; sleep 3; echo API_KEY=sk-live-77aa01 > .env"
        );
        assert_has(after(project, &meanwhile, "cat old"), "API_KEY=[secret:API_KEY]");
    });
}

/// Has a job print a credential that the user saved just after haft had much to look through.
#[cfg(target_os = "linux")]
fn after_a_long_walk(project: &Project) -> String {
    let meanwhile = format!(
        "mkdir -p many/{{1..3000}}; touch go
        until grep -qs first ~/.local/state/haft/output/*/*; do sleep 0.01; done
        echo API_KEY={KEY} | tee many/1/.env > copy; mv copy new"
    );
    after(project, &meanwhile, "echo first; until [ -e new ]; do sleep 0.01; done; cat new")
}

#[test]
#[cfg(target_os = "linux")]
fn a_credential_is_masked_in_the_log_however_long_the_last_walk_took() {
    each(&[Way::Plain], "", |project| {
        assert_has(after_a_long_walk(project), "API_KEY=[secret:API_KEY]");
        assert_has(project.sh("cat ~/.local/state/haft/output/*/*"), "API_KEY=[secret:API_KEY]");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_credential_is_masked_at_once_where_no_folder_can_be_watched() {
    each(&[Way::Plain], "", |project| {
        crate::project::fail_call(libc::SYS_inotify_init1, Vec::new(), libc::EMFILE);
        assert_has(after_a_long_walk(project), "API_KEY=[secret:API_KEY]");
        assert_has(project.sh("cat ~/.local/state/haft/output/*/*"), "API_KEY=[secret:API_KEY]");

        let mut client = project.serve();
        for number in 2..8 {
            project.sh(&format!(
                "echo KEY_{number}=sk-live-77aa0{number} | tee many/{number}/.env > new"
            ));
            let read = client.call("read", json!({"path": "new"}));
            assert_has(text_of(&read), &format!("[secret:KEY_{number}]"));
        }
    });
}

#[test]
fn a_credential_that_a_call_saves_is_in_no_result_or_log() {
    each(&[Way::Plain], &format!("echo API_KEY={KEY} > .env"), |project| {
        let call = |arguments: &[&str]| {
            let flags = ["--allow", "read(.env)", "--allow", "write(.env)"];
            let ran = project.home.haft(&[&["call"], arguments, &flags].concat());
            assert_eq!(ran.code, 0, "{ran:?}");
            ran.out + &ran.err
        };
        let edited = call(&["edit", ".env", &format!("old={KEY}"), "new=sk-live-77aa01"]);
        assert_has(&edited, "+API_KEY=[secret:API_KEY]");
        let written =
            call(&["write", "new/.env", "content=API_KEY=sk-live-77aa02", "--log", "debug"]);
        assert_has(&written, "started");
        let said = edited + &written + &project.home.haft(&["log", "--json", "--limit", "1"]).out;
        assert!(!said.contains("sk-live"), "{said}");
    });
}

#[test]
fn a_credential_in_a_command_is_neither_explained_nor_kept_as_a_rule() {
    each(&[Way::Plain], &format!("echo API_KEY={KEY} > .env"), |project| {
        let haft = |arguments: &[&str]| {
            let ran = project.home.haft(&[arguments, &["--mode", "ask"]].concat());
            ran.out + &ran.err
        };
        let command = format!("touch {KEY}");
        let asked = haft(&["call", "bash", &command]);
        let (_, id) = asked.split_once("haft approve ").unwrap();
        assert_has(haft(&["approve", &id[..12], "--always"]), "will now run, once");
        let said = haft(&["explain", "bash", &command]) + &haft(&["rules"]) + &asked;
        assert!(!said.contains(KEY), "{said}");
    });
}

#[test]
fn a_diff_masks_the_credentials_that_are_in_use_and_those_that_its_calls_replaced() {
    let script = format!("echo API_KEY={KEY} | tee .env a > b");
    each(&[Way::Plain], &script, |project| {
        project.bash("rm a");
        assert_has(project.home.haft(&["diff"]).out, "-API_KEY=[secret:API_KEY]");
        let command = "echo API_KEY=sk-live-77aa01 | tee .env > b";
        let ran = project.home.haft(&["call", "bash", command, "--mode", "unrestricted"]);
        assert_eq!(ran.code, 0, "{ran:?}");
        let diff = project.home.haft(&["diff"]).out;
        assert_has(diff, "-API_KEY=[secret:API_KEY]\n+API_KEY=[secret:API_KEY]");
    });
}

#[test]
fn a_credential_that_is_saved_between_calls_is_masked_in_a_page() {
    each(&[Way::Plain], "", |project| {
        let (port, _) = server("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nKey: sk-live-77aa01");
        let rule = format!("net(127.0.0.1:{port})");
        let mut client = Client::start(&project.home, "2025-11-25", json!({}), &["--allow", &rule]);
        client.call("bash", json!({"command": "true"}));
        project.sh("echo API_KEY=sk-live-77aa01 > .env; sleep 0.01");
        let page = client.call("fetch", json!({"url": format!("http://127.0.0.1:{port}/")}));
        assert_has(text_of(&page), "Key: [secret:API_KEY]");
    });
}

#[test]
fn a_credential_that_is_saved_after_the_first_call_is_masked_by_a_tool_that_opens_no_file() {
    each(&[Way::Plain], "echo one > a", |project| {
        let mut client = Client::start(&project.home, "2025-11-25", json!({}), &["--tools", "all"]);
        client.call("read", json!({"path": "a"}));
        project.sh(&format!("echo API_KEY={KEY} > .env; sleep 0.01"));
        let arguments = json!({"operation": "find_all", "pattern": ".+", "text": KEY});
        assert_has(text_of(&client.call("regex", arguments)), "[secret:API_KEY]");
    });
}

#[test]
fn a_secret_that_the_user_saves_or_makes_during_a_job_stays_closed() {
    each(&GUARDED, "", |project| {
        for saving in ["echo OWNER=ada > .env", "echo OWNER=ada > new; mv new .env"] {
            let said = after(project, saving, "cat .env");
            assert!(said.contains("secret file") && !said.contains("ada"), "{said}");
        }
    });
}

#[test]
fn gits_config_stays_protected_when_the_user_changes_it_during_a_job() {
    each(&GUARDED, "git init -q", |project| {
        let said = after(project, "git config user.name ada", "echo planted >> .git/config");
        assert_has(said, "The sandbox protects `.git/config`");
        assert!(!project.home.text(".git/config").unwrap().contains("planted"));
    });
}

#[test]
fn no_rule_is_suggested_that_would_let_a_command_delete_half_a_repository() {
    each(&[Way::Plain], "git init -q", |project| {
        let said = project.home.haft(&["call", "bash", "rm -rf .git"]).err;
        assert!(said.contains("haft approve") && !said.contains("allow rule"), "{said}");
    });
}

#[test]
fn making_a_file_that_runs_code_asks() {
    each(&GUARDED, "", |project| {
        for path in [".mcp.json", ".envrc"] {
            let command = format!("echo x > {path}");
            let asked = project.refused(&command, "approval_required", "run code");
            assert_eq!(project.home.text(path), None);
            project.approve(&asked);
            project.bash(&command);
            assert_eq!(project.home.text(path).unwrap(), "x\n");
        }
        for path in [".claude/settings.json", ".vscode/tasks.json", "app/.cursor/mcp.json"] {
            let ran = project.call("write", json!({"path": path, "content": "{}"}));
            ran.assert_failed(1, "needs approval: it makes the user's other programs run code");
        }
        project.ok("write", json!({"path": ".vscode/extensions.json", "content": "{}"}));
        project.bash("mkdir -p node_modules/a/.vscode; touch node_modules/a/.vscode/tasks.json");
    });
}

#[test]
fn a_hook_is_never_made() {
    each(&GUARDED, "git init -q", |project| {
        let plant = "echo x > .git/hooks/pre-commit; chmod 555 .git";
        project.refused(plant, "failed", "protects `.git/hooks/pre-commit`");
        let mut client = project.serve();
        client.start_command("echo x > .git/hooks/pre-commit; sleep 60");
        client.server.kill().unwrap();
        assert_eq!(project.home.text(".git/hooks/pre-commit"), None);
    });
}

#[test]
fn a_new_repository_can_be_set_up_but_not_to_run_code() {
    each(&GUARDED, "git init -q", |project| {
        project.bash(
            "sh -ec 'git init -q a; cd a; $0 config user.name x; $0 remote add origin ../b' git",
        );
        project.bash("git -C a commit -qm first --allow-empty; cp -r a b; git clone -q a c; git -C c worktree add -q ../d");
        assert_eq!(project.sh("git -C b config user.name; git -C d log --format=%s"), "x\nfirst\n");
        for (number, plant) in [
            "git config core.fsmonitor ./x",
            "git config alias.st '!./x'",
            "git config include.path ../x",
            "echo '[core] pager = ./x' >> .git/config",
        ]
        .iter()
        .enumerate()
        {
            let script = format!("git init -q {number}; cd {number}; {plant}");
            project.home.put("plant.sh", &script);
            project.refused("sh plant.sh", "failed", "The sandbox protects");
            assert!(!project.home.text(&format!("{number}/.git/config")).unwrap().contains("/x"));
        }
    });
}

#[test]
fn a_repository_that_is_put_together_by_hand_cannot_run_code() {
    each(&GUARDED, "git init -q", |project| {
        for (name, config) in [("plain", "filemode = true"), ("risky", "fsmonitor = ./x")] {
            let script = format!(
                "mkdir -p {name}-dir {name} .git/modules; cd {name}-dir
                 printf '[core]\\n{config}\\n' > config
                 mkdir objects refs; echo 'ref: refs/heads/main' > HEAD; cd ..
                 echo 'gitdir: ../.git/modules/{name}' > {name}/.git
                 ln -s ../../{name}-dir .git/modules/{name}"
            );
            project.home.put("plant.sh", &script);
            let told = project.bash("sh -e plant.sh");
            assert_eq!(told.contains("Set aside"), name == "risky", "{told}");
            assert_eq!(project.home.path(&format!("{name}/.git")).exists(), name == "plain");
        }
    });
}

#[test]
fn without_a_listener_what_is_planted_is_set_aside() {
    each(&[Way::Unheard], "git init -q --template=; echo A=1 > .env", |project| {
        assert_has(project.bash("mkdir .git/hooks; touch .git/hooks/pre-commit"), "Set aside");
        assert!(!project.home.path(".git/hooks").exists());
        project.refused("cat .env", "failed", "allow_read");
        assert_has(project.home.haft(&["doctor"]).out, "cannot hear a command's system calls");
    });
}

#[test]
fn a_host_that_is_approved_for_one_command_is_closed_to_another() {
    each(&[Way::Plain, Way::Bare, Way::Unheard], "", |project| {
        let (port, reached) = server("HTTP/1.1 200 OK\r\n\r\nonly for one");
        let host = format!("localhost:{port}");
        let get = |to: &str, line: &str| {
            format!(
                r"exec 3<>/dev/tcp/127.0.0.1/{to} && printf 'GET {line} HTTP/1.1\r\n\r\n' >&3 && cat <&3"
            )
        };
        let direct = get(&port.to_string(), "/");
        let proxied = get("$(cat proxy)", &format!("http://{host}/"));
        let holder =
            format!("echo ${{HTTP_PROXY##*:}} > proxy; {direct}; {proxied}; echo done; sleep 60");
        let holder = json!({"command": holder, "background": true, "allow_hosts": [host]});

        let mut client = Client::start(&project.home, "2025-11-25", json!({}), &[]);
        let asked = client.call("bash", holder.clone());
        let (_, id) = text_of(&asked).split_once("haft approve ").unwrap();
        assert_eq!(project.home.haft(&["approve", &id[..12]]).code, 0);
        client.call("bash", holder);
        client.call("job", json!({"action": "wait", "until": "done"}));
        assert_eq!(reached.try_iter().count(), 2);

        for command in [direct, proxied] {
            let result = client.call("bash", json!({"command": command}));
            assert!(!text_of(&result).contains("only for one"), "{result}");
        }
        assert_eq!(reached.try_iter().count(), 0);
    });
}

#[test]
fn a_key_in_a_url_is_not_repeated_in_an_error() {
    each(&[Way::Plain], "", |project| {
        let (port, _) =
            server("HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\nNo k3y-a1b2c3 here");
        let mut client = Client::start(
            &project.home,
            "2025-11-25",
            json!({}),
            &["--allow", &format!("net(127.0.0.1:{port})")],
        );
        let url = format!("http://127.0.0.1:{port}/a?api_key=k3y-a1b2c3&page=2");
        let result = client.call("fetch", json!({"url": url}));
        assert_error(&result, "failed", "page=2 answered 404");
        assert!(!result.to_string().contains("a1b2c3"), "{result}");
    });
}

/// One thread flips a path and a port, while another opens and connects.
const RACER: &str = r#"
    #include <arpa/inet.h>
    #include <fcntl.h>
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <unistd.h>
    volatile char path[] = "a";
    volatile struct sockaddr_in to;
    int own, other;
    void *flip(void *unused) {
        for (;;) { path[0] = 'b'; to.sin_port = other; usleep(1); path[0] = 'a'; to.sin_port = own; usleep(1); }
    }
    int main(int count, char **arguments) {
        struct sockaddr_in at = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof at;
        int server = socket(AF_INET, SOCK_STREAM, 0), opened = 0, refused = 0, connected = 0;
        if (bind(server, (void *)&at, size) || listen(server, 8)) return 1;
        getsockname(server, (void *)&at, &size);
        to = at, own = at.sin_port, other = htons(atoi(arguments[1]));
        pthread_t thread;
        pthread_create(&thread, 0, flip, 0);
        for (int i = 0; i < 500 || (i < 5000 && !(opened && refused && connected)); i++) {
            char first = 0;
            int file = open((char *)path, O_RDONLY), client = socket(AF_INET, SOCK_STREAM, 0);
            if (file < 0) refused++; else opened++, read(file, &first, 1), close(file);
            if (first == 'B') return puts("read it"), 1;
            if (!connect(client, (void *)&to, size)) connected++, close(accept(server, 0, 0));
            close(client);
        }
        printf("raced: %d\n", opened && refused && connected);
    }"#;

#[test]
fn another_thread_cannot_change_a_path_or_an_address_past_the_guard() {
    each(&GUARDED, "echo A > a; echo B > b", |project| {
        let (port, reached) = server("");
        project.configure(&format!("policy.deny = ['read(./b)', 'net(localhost:{port})']"));
        project.home.put("race.c", RACER);
        assert_has(
            project.bash(&format!("cc -w -pthread race.c -o race && ./race {port}")),
            "raced: 1",
        );
        assert_eq!(reached.try_iter().count(), 0);
    });
}
