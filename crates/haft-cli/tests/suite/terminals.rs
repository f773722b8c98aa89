//! Commands that have a terminal, and calls that take long.

use serde_json::{Value, json};

use crate::{
    fixture::{Client, assert_has, error_of, text_of},
    harness::require_program,
    project::{GUARDED, Way, each},
};

#[track_caller]
fn job(client: &mut Client, arguments: Value) -> String {
    let result = client.call("job", arguments);
    assert_eq!(error_of(&result), None, "{result}");
    text_of(&result).to_owned()
}

#[test]
fn pythons_repl_takes_lines_and_control_keys() {
    require_program("python3");
    each(&GUARDED, "", |project| {
        let mut client = project.serve();
        let started = client.call("bash", json!({"command": "python3 -q", "tty": true}));
        assert_has(text_of(&started), "is now job 1");
        let sum =
            json!({"input": "import time; time.sleep(0.4); print(6 * 7)\n", "until": ">>> $"});
        assert_has(job(&mut client, sum), "42\n>>>");
        job(
            &mut client,
            json!({"input": "print('a' + 'sleep'); time.sleep(600)\n", "until": "asleep"}),
        );
        assert_has(job(&mut client, json!({"input": "^C", "until": ">>> $"})), "KeyboardInterrupt");
        job(&mut client, json!({"input": "^D"}));
        assert_has(job(&mut client, json!({"action": "wait"})), "exited with code");
    });
}

#[test]
fn pdb_steps_through_a_program() {
    require_program("python3");
    each(
        &GUARDED,
        r"printf 'total = 40\nbreakpoint()\ntotal += 2\nprint(total)\n' > a.py",
        |project| {
            let mut client = project.serve();
            client
                .call("bash", json!({"command": "python3 a.py", "tty": true, "background": true}));
            job(&mut client, json!({"until": "(Pdb) "}));
            assert_has(
                job(&mut client, json!({"input": "p total\n", "until": r"^\(Pdb\) $"})),
                "40\n",
            );
            assert_has(job(&mut client, json!({"input": "c\n", "until": "^42"})), "42");
        },
    );
}

#[test]
fn a_program_that_demands_a_terminal_has_one_and_its_output_is_plain() {
    let script = r#"cat > ask <<'END'
[ -t 0 ] && [ -t 1 ] || { echo no terminal; exit 1; }
printf '\e[1mPassword:\e[0m '; read -rs word < /dev/tty
printf '\nworking 1%%\r\e[Kdone with %s letters\n' ${#word}
END"#;
    each(&[Way::Plain, Way::Ordinary, Way::Bare], script, |project| {
        project.refused("bash ask", "failed", "no terminal");
        let mut client = project.serve();
        assert_has(
            text_of(&client.call("bash", json!({"command": "bash ask", "tty": true}))),
            "Password:",
        );
        let said = job(&mut client, json!({"input": "sesame\n", "until": "letters"}));
        assert!(
            said.contains("\ndone with 6 letters\n") && !said.contains(['\x1b', '\r', '%']),
            "{said:?}"
        );
    });
}

#[test]
fn the_input_of_a_plain_job_can_be_ended() {
    each(&[Way::Plain], "", |project| {
        let mut client = project.serve();
        // With no id, it is the job that is still running.
        client.call("bash", json!({"command": "sleep 60", "background": true}));
        job(&mut client, json!({"action": "kill"}));
        client.call("bash", json!({"command": "sort", "background": true}));
        job(&mut client, json!({"input": "b\na\n"}));
        assert_has(job(&mut client, json!({"input": "^D", "until": "b"})), "a\nb\n");
    });
}

#[test]
fn a_call_that_would_outlast_its_client_goes_on_as_a_job() {
    let script =
        r"printf 'test:\n\t@until [ -e go ]; do sleep 0.01; done; echo at last\n' > Makefile";
    require_program("make");
    each(&[Way::Plain], script, |project| {
        project.configure("limits.reply_time = 1");
        for (tool, arguments) in [("bash", json!({"command": "make test"})), ("test", json!({}))] {
            let mut client = project.serve();
            assert_has(text_of(&client.call(tool, arguments)), "job 1");
            project.sh("touch go");
            let mut ended = client.call("job", json!({"action": "wait"}));
            while error_of(&ended) == Some("timeout") {
                ended = client.call("job", json!({"action": "wait"}));
            }
            assert_has(text_of(&ended), "at last");
            project.sh("rm go");
        }
    });
}

#[test]
fn a_timeout_in_the_thousands_is_in_milliseconds() {
    each(&[Way::Plain], "", |project| {
        for timeout in [60_000, 120_000] {
            assert_has(
                project.ok("bash", json!({"command": "true", "timeout": timeout})),
                "milliseconds",
            );
        }
        assert!(
            !project
                .ok("bash", json!({"command": "true", "timeout": 900}))
                .contains("milliseconds")
        );
    });
}
