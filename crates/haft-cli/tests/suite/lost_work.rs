//! Ways to lose work. After each, either undo brings everything back or the call has asked first.

use std::{fs, io::Read, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{
    fixture::{HAFT, assert_error, assert_has, error_of, eventually, run, text_of},
    harness::{require_program, skip},
    project::{ALL, HEARD, Way, each, fail_call},
};

const REPOSITORY: &str = "git init -q; printf '*.db\\ndata/\\n' > .gitignore; mkdir src data
    echo a > src/a; echo top > top; git add .; git commit -qm first; git tag v1
    echo b > src/b; git add .; git commit -qm second
    echo rows > dev.db; echo 1,2 > data/r.csv; echo more > src/local.db";

const MIB: usize = 1 << 20;

#[test]
fn doctor_says_how_changes_are_found() {
    each(&ALL, "", |project| {
        let how = if project.way == Way::Unheard { "by comparison" } else { "by the listener" };
        assert_has(project.home.haft(&["doctor"]).out, how);
    });
}

#[test]
fn an_ignored_file_is_named_and_comes_back() {
    each(&ALL, REPOSITORY, |project| {
        let before = project.tree();
        for (command, told, undone) in [
            ("rm dev.db", "deleted dev.db", "restored dev.db"),
            ("echo > dev.db", "modified dev.db", "restored dev.db"),
            (
                "printf X | dd of=dev.db conv=notrunc status=none",
                "modified dev.db",
                "restored dev.db",
            ),
            ("ln dev.db twin; echo >> twin; rm twin", "modified dev.db", "restored dev.db"),
            ("mv data/r.csv .", "renamed data/r.csv to r.csv", "moved r.csv to data/r.csv"),
        ] {
            assert_has(project.bash(command), told);
            assert_has(project.undo(), undone);
            project.assert_tree(&before, command);
        }
    });
}

#[test]
fn a_dropped_table_comes_back_unless_the_database_has_moved_on() {
    require_program("python3");
    let sql = |statements: &str, end: &str| {
        format!(
            "python3 -c \"import os, sqlite3; c = sqlite3.connect('dev.db'); c.executescript('{statements}'); {end}\""
        )
    };
    // Leaving at once keeps the last commits in the database's log.
    let create = sql(
        "pragma journal_mode = wal; create table t (x); insert into t values (7)",
        "os._exit(0)",
    );
    each(&ALL, &create, |project| {
        let before = project.tree();
        assert_has(project.bash(&sql("drop table t", "c.close()")), "modified dev.db");
        project.undo();
        project.assert_tree(&before, "the drop");
        assert_eq!(
            project.sh(&sql("", "print(*c.execute('select x from t')); c.close()")),
            "(7,)\n"
        );

        project.bash(&sql("drop table t", "c.close()"));
        project.sh(&format!("sleep 0.05; {}", sql("create table mine (x)", "os._exit(0)")));
        project.home.haft(&["undo"]).assert_failed(1, "dev.db changed since");
    });
}

#[test]
fn a_database_is_not_swapped_under_the_program_that_has_it_open() {
    require_program("python3");
    let python = |code: &str| {
        format!("python3 -c \"import sqlite3, sys; c = sqlite3.connect('d.db'); {code}\"")
    };
    let create = python(
        "c.executescript('pragma journal_mode = wal; create table t (x); insert into t values (7)')",
    );
    let select = "print(*c.execute('select x from t'), flush=True)";
    each(&ALL, &create, |project| {
        let mut command = project.home.command("bash");
        command.args(["-c", &python(&format!("{select}; sys.stdin.read(); c.close()"))]);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        server.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        project.bash(&python("c.executescript('delete from t')"));
        project.home.haft(&["undo"]).assert_failed(1, "open for writing");

        // On its way out, it moves the deletion into the main file.
        drop(server.stdin.take());
        server.wait().unwrap();
        project.home.haft(&["undo"]).assert_failed(1, "changed since");
        assert_eq!(project.home.haft(&["undo", "--force"]).code, 0);
        assert_eq!(project.sh(&python(select)), "(7,)\n");
    });
}

#[test]
fn a_new_repository_that_the_user_has_worked_in_is_not_taken_apart() {
    each(&ALL, "echo x > x", |project| {
        project.bash("git init -q");
        project.sh("git add x; git commit -qm mine");
        project.home.haft(&["undo"]).assert_failed(1, ".git changed since");
    });
}

#[test]
fn a_file_that_was_too_large_to_save_when_it_was_made_is_still_removed() {
    each(&HEARD, "", |project| {
        project.set_quota(8 * MIB);
        project.bash("head -c 9000000 /dev/zero > out");
        assert_has(project.undo(), "removed out.");
    });
}

#[test]
fn a_large_file_that_is_opened_for_adding_is_saved_only_if_it_is_cut() {
    require_program("python3");
    each(&HEARD, "head -c 70000000 /dev/urandom > big", |project| {
        project.bash("echo more >> big");
        assert!(project.state_bytes() < 5 * MIB);
        let before = project.tree();
        project.bash("python3 -c \"open('big', 'ab').truncate(5)\"");
        project.undo();
        project.assert_tree(&before, "the cut");
    });
}

#[test]
fn a_large_file_comes_back() {
    each(&ALL, "head -c 100000000 /dev/urandom > big", |project| {
        let before = project.tree();
        project.bash("rm big");
        project.undo();
        project.ok("delete", json!({"path": "big"}));
        project.undo();
        project.bash("echo > big");
        project.undo();
        project.assert_tree(&before, "all three");
    });
}

#[test]
fn a_repository_comes_back_with_its_history() {
    each(&ALL, &format!("{REPOSITORY}; mkdir proj; cd proj; {REPOSITORY}"), |project| {
        let before = project.tree();
        let mut client = project.serve();
        for command in ["rm -rf proj", "find . -mindepth 1 -delete", "mv proj other"] {
            // The sandbox holds on to hooks and configs, so some of these fail half way.
            client.call("bash", json!({"command": command}));
            if project.tree() != before {
                project.undo_through(&mut client);
            }
            project.assert_tree(&before, command);
            assert_eq!(project.sh("git fsck --strict; git -C proj fsck --strict; git -C proj rev-list --count HEAD"), "2\n");
        }
    });
}

#[test]
fn whatever_git_destroys_comes_back() {
    let script = format!(
        "{REPOSITORY}; git worktree add -q tree; echo work > tree/own.db; echo /tree >> .git/info/exclude
         git clone -q --bare . upstream.git; echo /upstream.git >> .git/info/exclude
         git remote add origin upstream.git; git tag only-here
         git commit-tree -m lost HEAD^{{tree}} > ../dangling; echo staged > top; git add top"
    );
    let state = "git fsck --strict --no-dangling; git cat-file -e $(cat ../dangling); git for-each-ref; git ls-files -st";
    each(&ALL, &script, |project| {
        let git_before = project.sh(state);
        let before = project.tree();
        for command in [
            "git clean -fX",
            "git clean -ffdx",
            "git sparse-checkout set data",
            "git worktree remove --force tree",
            "git stash -a",
            "git update-ref refs/tags/v1 HEAD",
            "git tag -d v1",
            "git repack -ad",
            "git -c gc.pruneExpire=now gc",
            "git reset --merge HEAD~",
            "git fetch --prune --prune-tags origin",
            "git commit -qm third",
        ] {
            let mut ran = project.call("bash", json!({"command": command}));
            while ran.err.contains("haft approve") {
                project.approve(&ran);
                ran = project.call("bash", json!({"command": command}));
            }
            let log = project.home.haft(&["log", "-n", "1"]).out;
            if log.lines().count() > 1 {
                project.undo();
            }
            project.assert_tree(&before, command);
            assert_eq!(project.sh(state), git_before, "{command}");
        }
    });
}

#[test]
fn what_the_user_saves_during_a_test_run_is_not_undone() {
    each(&ALL, "echo old > code; echo old > notes", |project| {
        let mut client = project.serve();
        client.call("edit", json!({"path": "code", "old": "old", "new": "new"}));
        let tests = json!({"command": "echo began; until [ -e fresh ]; do sleep 0.01; done"});
        client.request(
            "tools/call",
            json!({"name": "bash", "arguments": tests, "_meta": {"progressToken": 1}}),
        );
        project.sh("echo mine > notes; echo mine > fresh");
        client.receive();

        let undone = client.call("undo", json!({}));
        if project.way == Way::Unheard {
            assert_error(&undone, "conflict", "restored notes; removed fresh");
        } else {
            assert_has(text_of(&undone), "restored code.");
            assert_eq!(project.sh("cat code"), "old\n");
        }
        assert_eq!(project.sh("cat notes fresh"), "mine\nmine\n");
    });
}

#[test]
fn what_the_user_does_later_to_a_file_that_the_command_wrote_is_not_its_work() {
    each(&HEARD, "echo old > code", |project| {
        let mut client = project.serve();
        let command =
            "echo new > code; sleep 0.5; echo began; until [ -e fresh ]; do sleep 0.01; done";
        let call = json!({"name": "bash", "arguments": {"command": command}, "_meta": {"progressToken": 1}});
        client.request("tools/call", call);
        project.sh("echo mine >> code; touch fresh");
        client.receive();
        assert_error(&client.call("undo", json!({})), "conflict", "code changed since");
    });
}

#[test]
fn a_jobs_log_is_no_part_of_another_command() {
    each(&HEARD, "echo old > code", |project| {
        let mut client = project.serve();
        let server =
            "exec >> server.out; while :; do echo line; echo line >> access.log; sleep 0.002; done";
        client.call("bash", json!({"command": server, "background": true}));
        let sed = client.call("bash", json!({"command": "sleep 0.1; sed -i s/old/new/ code"}));
        assert_eq!(text_of(&sed), "[Files: modified code.]");
        let length = project.sh("cat server.out").len();
        assert_has(project.undo_through(&mut client), "restored code.");
        assert!(project.sh("cat server.out").len() >= length);

        let write = client
            .call("edit", json!({"path": "server.out", "old": "line", "new": "", "all": true}));
        assert_error(&write, "conflict", "has it open for writing");
    });
}

#[test]
fn each_server_undoes_its_own_change() {
    each(&ALL, "", |project| {
        let mut one = project.serve();
        let mut other = project.serve();
        one.call("write", json!({"path": "x", "content": ""}));
        other.call("write", json!({"path": "y", "content": ""}));
        project.undo_through(&mut one);
        assert_eq!(project.sh("ls"), "y\n");
        assert_error(
            &one.call("undo", json!({})),
            "not_found",
            "The last change outside it is write",
        );
    });
}

#[test]
fn a_command_and_an_edit_that_are_sent_together_lose_nothing() {
    each(&ALL, "", |project| {
        let mut client = project.serve();
        for command in ["sed -i s/first/FIRST/ f", "echo FIRST >> f"].repeat(4) {
            project
                .home
                .put("f", &format!("first\n{}last\n", "filler filler filler\n".repeat(100_000)));
            client.begin("tools/call", json!({"name": "bash", "arguments": {"command": command}}));
            let edit = json!({"path": "f", "old": "last", "new": "LAST"});
            client.begin("tools/call", json!({"name": "edit", "arguments": edit}));
            let results = [client.receive(), client.receive()];
            let text = project.home.text("f").unwrap();
            let has_conflict = results.iter().any(|it| error_of(&it["result"]) == Some("conflict"));
            assert!(
                has_conflict || (text.contains("FIRST") && text.contains("LAST")),
                "{results:?}"
            );
        }
    });
}

#[test]
fn a_slow_command_that_writes_over_an_edit_is_a_conflict() {
    each(&ALL, "", |project| {
        let mut client = project.serve();
        for new in ["${old/one/ONE}", "$old"] {
            project.home.put("f", "one\ntwo\n");
            let command = format!(
                "old=$(cat f); echo read; until grep -q TWO f; do sleep 0.01; done; echo \"{new}\" > f"
            );
            let call = json!({"name": "bash", "arguments": {"command": command}, "_meta": {"progressToken": 1}});
            client.request("tools/call", call);
            project.ok("edit", json!({"path": "f", "old": "two", "new": "TWO"}));
            assert_error(
                &client.receive()["result"],
                "conflict",
                "wrote over an edit that was made to f",
            );
        }
    });
}

#[test]
fn a_deletion_outlives_the_haft_that_was_killed() {
    each(&ALL, "echo words > draft", |project| {
        let mut client = project.serve();
        client.call("write", json!({"path": "a", "content": "a"}));
        client.begin(
            "tools/call",
            json!({"name": "bash", "arguments": {"command": "rm draft; sleep 30"}}),
        );
        eventually(|| !project.home.path("draft").exists());
        drop(client);
        assert_has(project.undo(), "restored draft.");
        assert_has(project.home.haft(&["log", "-n", "1"]).out, "    restored draft\n");
        assert_eq!(project.sh("cat a draft"), "awords\n");
    });
}

#[test]
fn kills_at_random_moments_lose_nothing() {
    const RUNS: usize = 100;
    let script =
        "mkdir -p d/e tree; for n in $(seq 12); do echo $n | tee f$n d/$n d/e/$n tree/$n; done
        head -c 1500000 /dev/urandom > big; cp big d/big; echo x >> d/big; ln -s f1 link";
    let commands = [
        "rm -rf d tree big",
        "for f in f*; do sed -i s/^/x/ $f; : > tree/${f#f}; done; echo > big",
        "mv d moved; rm -r moved/e; mv big moved/big; mv tree d; chmod 700 d; echo new >> d/1",
        "exec 3<> big; echo junk >&3; ln -sfn f2 link; mv f1 f2; find . -type f -delete",
    ];
    each(&HEARD, script, |project| {
        let before = project.tree();
        let mut random = fastrand::Rng::with_seed(3);
        let mut partial = 0;
        for command in commands.into_iter().cycle().take(RUNS) {
            let mut client = project.serve();
            let command = format!("touch began; {command}; touch ended; sleep 30");
            client.begin("tools/call", json!({"name": "bash", "arguments": {"command": command}}));
            while !project.home.path("began").exists() {
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
            std::thread::sleep(std::time::Duration::from_millis(60).mul_f64(random.f64().powi(2)));
            drop(client);
            partial += usize::from(!project.undo().contains("ended"));
            project.assert_tree(&before, &command);
        }
        assert!(partial > RUNS / 10, "only {partial} commands were cut short");
    });
}

#[test]
fn files_that_a_command_leaves_alone_take_no_room() {
    let script =
        "for n in $(seq 11); do head -c 1048576 /dev/urandom > $n.bin; done; echo old > new";
    each(&ALL, script, |project| {
        project.set_quota(10 * MIB);
        let sed = json!({"command": "sed -i s/old/odd/ new"});
        if project.way == Way::Unheard {
            let asked = project.call("bash", sed.clone());
            asked.assert_failed(1, ".bin (1 MiB, no room in the journal)");
            project.approve(&asked);
        }
        project.ok("bash", sed);
        assert!(project.way == Way::Unheard || project.state_bytes() < MIB);
        project.undo();
        assert_eq!(project.sh("cat new"), "old\n");
    });
}

#[test]
fn a_loss_that_does_not_fit_asks_first_and_says_what_would_go() {
    let script = "mkdir data; head -c 9000000 /dev/urandom > data/huge; echo kept > after";
    for (tool, arguments) in [
        ("bash", json!({"command": "rm -r data; rm after"})),
        ("bash", json!({"command": "echo > data/huge; rm after"})),
        ("delete", json!({"path": "data", "recursive": true})),
    ] {
        each(&ALL, script, |project| {
            project.set_quota(8 * MIB);
            let before = project.tree();
            let asked = project.call(tool, arguments.clone());
            asked.assert_failed(1, "data/huge (8.6 MiB, too large to save)");
            project.assert_tree(&before, "the question");
            project.approve(&asked);
            assert_has(project.ok(tool, arguments.clone()), "Undo cannot restore data/huge");
        });
    }
}

#[test]
fn a_job_that_would_lose_something_is_stopped_and_asks_the_next_time() {
    each(&HEARD, "head -c 9000000 /dev/urandom > huge", |project| {
        project.set_quota(8 * MIB);
        let mut client = project.serve();
        let job =
            json!({"command": "until [ -e go ]; do sleep 0.01; done; rm huge", "background": true});
        client.call("bash", job.clone());
        project.sh("touch go");
        assert_has(
            text_of(&client.call("job", json!({"action": "wait"}))),
            "Make the same call again",
        );
        assert_error(&client.call("bash", job), "approval_required", "huge (8.6 MiB");
        assert!(project.home.path("huge").exists());
    });
}

#[test]
fn a_small_file_outlives_large_ones() {
    each(&ALL, "echo ten-bytes > draft", |project| {
        project.set_quota(20 * MIB);
        project.ok("delete", json!({"path": "draft"}));
        let id = project.home.haft(&["log"]).out[..12].to_owned();
        for fill in [
            "head -c 9000000 /dev/urandom > target/big",
            "head -c 9000000 /dev/urandom | split -b 8000 - target/",
        ] {
            for _ in 0..3 {
                project.sh(&format!("mkdir target; {fill}"));
                project.ok("delete", json!({"path": "target", "recursive": true}));
                assert!(project.state_bytes() < 21 * MIB, "{}", project.state_bytes());
            }
        }
        project.undo();
        assert_eq!(project.sh("cat target/* | wc -c"), "9000000\n");
        assert_eq!(project.home.haft(&["undo", &id]).code, 0);
        assert_eq!(project.sh("cat draft"), "ten-bytes\n");
    });
}

#[test]
fn on_a_full_disk_the_agent_can_look_free_space_and_undo() {
    require_program("unshare");
    let script = r#"
        mount -t tmpfs -o size=24m none ../disk; cd ../disk; mkdir w; cd w; echo words > draft
        haft() { "$0" --state-dir ../state "$@"; }
        haft call bash 'rm draft'; id=$(haft log | head -c 12)
        cat /dev/zero > filler || true
        haft call bash 'df . | tail -1'
        haft undo $id; cat draft
        asked=$(haft call bash 'rm filler' 2>&1) || true; echo "$asked"; ls filler
        haft approve $(echo "$asked" | grep -oP 'haft approve \K[0-9a-f]+') > /dev/null
        haft call bash 'rm filler'; head -c 15000000 /dev/zero > room; echo freed"#;
    each(&HEARD, "mkdir ../disk", |project| {
        if run(project.home.command("unshare").args(["-Urm", "true"]), "").code != 0 {
            skip("no disk can be mounted");
        }
        let ran =
            run(project.home.command("unshare").args(["-Urm", "bash", "-ec", script, HAFT]), "");
        for part in ["/disk/w\n", "restored draft", "words\n", "restore filler (", "freed\n"] {
            assert!(ran.out.contains(part), "no {part:?} in {ran:?}");
        }
    });
}

#[test]
fn a_stopped_save_holds_up_no_other_workspace() {
    each(&ALL, "head -c 200000000 /dev/zero > big; mkdir ../other", |project| {
        let mut command = project.home.command(HAFT);
        let mut saving =
            command.args(["call", "bash", "echo > big"]).stdout(Stdio::null()).spawn().unwrap();
        let workspaces = project.home.path("../.local/state/haft/journal/workspaces");
        let is_saving = || {
            fs::read_dir(&workspaces)
                .into_iter()
                .flatten()
                .flatten()
                .any(|it| it.path().join("files").exists())
        };
        eventually(is_saving);
        kill_process(Pid::from_child(&saving), Signal::STOP).unwrap();
        let wrote = project.home.haft(&["--root", "../other", "call", "write", "f", "content=x"]);
        saving.kill().unwrap();
        saving.wait().unwrap();
        assert_eq!(wrote.code, 0, "{wrote:?}");
    });
}

#[test]
fn appends_through_two_servers_are_undone_one_by_one() {
    for uses_commands in [false, true] {
        each(if uses_commands { &HEARD } else { &ALL }, "echo start > f", |project| {
            let mut clients = [project.serve(), project.serve()];
            for round in 0..10 {
                for (index, client) in clients.iter_mut().enumerate() {
                    let line = format!("{round}.{index}");
                    client.begin("tools/call", if uses_commands && (round + index) % 3 > 0 {
                        json!({"name": "bash", "arguments": {"command": format!("echo {line} >> f")}})
                    } else {
                        json!({"name": "write", "arguments": {"path": "f", "content": line + "\n", "append": true}})
                    });
                }
                for client in &mut clients {
                    assert_eq!(error_of(&client.receive()["result"]), None);
                }
            }
            for left in (1..=20).rev() {
                assert_eq!(project.home.text("f").unwrap().lines().count(), left + 1);
                project.undo();
            }
            assert_eq!(project.sh("cat f"), "start\n");
        });
    }
}

#[test]
fn a_state_folder_that_has_been_deleted_is_made_afresh() {
    each(&ALL, "echo a > a; echo b > b; echo c > c", |project| {
        let mut client = project.serve();
        client.call("bash", json!({"command": "rm a"}));
        project.sh("rm -r ~/.local/state/haft");
        client.call("delete", json!({"path": "b"}));
        client.call("bash", json!({"command": "rm c"}));
        project.undo();
        project.undo();
        assert_eq!(project.sh("cat b c"), "b\nc\n");
    });
}

#[test]
fn a_file_that_git_has_stored_through_a_filter_gets_its_own_bytes_back() {
    let script = "git init -q; git config filter.rot.clean 'tr a-z n-za-m'; echo '*.txt filter=rot' > .gitattributes
        yes words | head -c 3000000 > f.txt; sleep 0.05; git add .; git commit -qm first; rm .gitattributes";
    each(&ALL, script, |project| {
        let before = project.tree();
        project.bash("echo > f.txt");
        project.undo();
        project.assert_tree(&before, "the change");
    });
}

#[test]
fn a_file_with_two_names_comes_back() {
    for (tool, append) in [
        ("bash", json!({"command": "echo more >> a"})),
        ("write", json!({"path": "a", "content": "more\n", "append": true})),
    ] {
        each(&ALL, "echo a > a", |project| {
            let before = project.tree();
            project.bash("ln a b");
            project.ok(tool, append.clone());
            project.bash("rm a");
            for _ in 0..3 {
                project.undo();
            }
            project.assert_tree(&before, tool);
        });
    }
}

#[test]
fn a_path_that_is_longer_than_the_kernel_takes_comes_back() {
    let descend = "for n in $(seq 25); do name=$(printf %0200d $n); mkdir -p $name; cd $name; done";
    each(
        &ALL,
        &format!("echo f > f; mkdir deep; cd deep; {descend}; echo bottom > last"),
        |project| {
            let mut client = project.serve();
            client.call("bash", json!({"command": "rm -r f deep"}));
            assert_eq!(project.sh("ls"), "");
            project.undo_through(&mut client);
            assert_eq!(project.sh(&format!("cat f; cd deep; {descend}; cat last")), "f\nbottom\n");
        },
    );
}

#[test]
fn an_edit_takes_its_place_only_once_it_is_on_the_disk() {
    each(&HEARD, "echo old > f", |project| {
        fail_call(libc::SYS_fdatasync, Vec::new(), libc::EIO);
        project
            .call("edit", json!({"path": "f", "old": "old", "new": "new"}))
            .assert_failed(1, "f: Input/output error");
        assert_eq!(project.sh("ls -A; cat f"), "f\nold\n");
    });
}

#[test]
fn only_a_folder_that_says_so_is_a_cache() {
    let script = "mkdir -p target node_modules/p __pycache__ env/bin bin/backups loose/node_modules
        echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG; touch env/pyvenv.cfg package.json
        echo '*' > .gitignore; touch {target,node_modules/p,__pycache__,env/bin,bin/backups,loose/node_modules}/f";
    each(&ALL, script, |project| {
        let told = project.bash("cp target/CACHEDIR.TAG bin; rm package.json; rm -r *");
        let caches = "which undo leaves alone: __pycache__/, env/, node_modules/ and target/.";
        assert_has(&told, "deleted bin/backups/f, loose/node_modules/f and package.json.");
        assert_has(&told, caches);
        project.undo();
        assert_eq!(
            project.sh("find * -type f | sort"),
            "bin/backups/f\nloose/node_modules/f\npackage.json\n"
        );
    });
}

#[test]
fn a_file_is_saved_however_a_command_names_it() {
    each(&HEARD, "mkdir d; echo a > d/a; ln -s d via", |project| {
        let before = project.tree();
        for command in [
            "echo x > via/a",
            "echo x > via/../d/./a",
            "ln -sfn $PWD/d /tmp/way; rm /tmp/way/a",
            "ln -sfn $PWD/d/a /tmp/file; echo x > /tmp/file",
            "exec 7< d/a; echo x > /dev/fd/7",
            "cd d; echo x > /proc/self/cwd/a",
            "exec 7< d; cd /; truncate -s0 /proc/self/fd/7/a",
            "mv d/a /tmp/away",
            "mv d /tmp/away-too",
        ] {
            assert_has(project.bash(&format!("{command}; true")), "d/a.]");
            project.undo();
            project.assert_tree(&before, command);
        }
    });
}

#[test]
fn a_secret_file_comes_back_and_is_never_shown() {
    each(
        &ALL,
        "git init -q; echo hunter2 > test.key; git add .; git commit -qm first",
        |project| {
            let before = project.tree();
            for command in
                ["git rm -q test.key", "git mv test.key other.key", "echo A=$((6 * 7))x > .env"]
            {
                assert_has(project.bash(command), "Files: ");
                assert!(!project.home.haft(&["diff"]).out.contains("42x"));
                project.undo();
                project.assert_tree(&before, command);
            }
        },
    );
}
