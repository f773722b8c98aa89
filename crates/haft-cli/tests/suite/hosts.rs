//! The sandbox where the kernel gives less: no namespaces, no mounts, or an old Landlock.

use std::os::{
    linux::net::SocketAddrExt,
    unix::net::{SocketAddr, UnixListener},
};

use serde_json::json;

use crate::{
    fixture::{HAFT, Home, Ran, assert_error, assert_has, eventually, run, text_of},
    harness::require_program,
    leaks::server,
    project::{GUARDED, Project, Way, each, fail_call, refuse_listeners},
};

#[test]
fn other_programs_files_in_tmp_are_closed_and_a_callers_own_go_with_it() {
    each(&GUARDED, "", |project| {
        let theirs = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        std::fs::write(&theirs, "PRIVATE").unwrap();
        let theirs = theirs.path().display().to_string();
        let own = format!("{theirs}-own");
        let script = format!(
            "mkdir {own}; cp /bin/echo {own}; {own}/echo ran; ls /tmp; cat {theirs}; echo x > {theirs}; true"
        );
        let said = project.bash(&script);
        assert!(said.contains("ran\n") && !said.contains("PRIVATE"), "{said}");
        assert!(!said.lines().any(|line| theirs.ends_with(&format!("/{line}"))), "{said}");
        assert_eq!(std::fs::read_to_string(&theirs).unwrap(), "PRIVATE");
        eventually(|| !std::path::Path::new(&own).exists());
    });
}

#[test]
fn nothing_outside_is_changed_and_no_other_process_is_reached() {
    each(
        &GUARDED,
        "echo PRIVATE > ~/notes; touch -d 2001-01-01 ~/notes; ln -s ~/notes link",
        |project| {
            let describe = || project.sh("stat -c '%a %s %Y %h' ~/notes");
            let before = describe();
            let us = std::process::id();
            for command in [
                "cat link".to_owned(),
                "chmod 777 ~/notes".to_owned(),
                "touch ~/notes".to_owned(),
                "truncate -s 0 link".to_owned(),
                "ln ~/notes other".to_owned(),
                "rm ~/notes".to_owned(),
                "cat /proc/$PPID/environ".to_owned(),
                format!("cat /proc/{us}/cmdline"),
                format!("kill -0 {us}"),
                format!("prlimit --pid {us} --core=0"),
            ] {
                assert!(!project.refused(&command, "failed", "Exit code").err.contains("PRIVATE"));
            }
            assert_eq!(describe(), before);
            project.bash("sleep 60 & kill $!; wait; umask 0; touch f; mkdir d; chmod 600 f");
            assert_eq!(project.sh("stat -c %a f d"), "600\n777\n");
        },
    );
}

#[test]
fn no_process_outlives_its_command_even_if_it_attacks_its_supervisor() {
    require_program("setsid");
    each(&GUARDED, "", |project| {
        let mark = format!("92.{}", std::process::id());
        let command = format!("trap '' TERM; setsid sleep {mark} & kill -9 $PPID; wait");
        let ran = project.call("bash", json!({"command": command, "timeout": 0.5}));
        ran.assert_failed(1, "timeout");
        assert_eq!(project.sh(&format!("grep -lsa '^sleep.{mark}' /proc/*/cmdline || true")), "");
    });
}

const SOCKETS: &str = "
import socket, sys
def attempt(family, kind, address):
    try:
        with socket.socket(family, kind) as s:
            s.sendto(b'x', address) if kind == socket.SOCK_DGRAM else s.connect(address)
    except OSError:
        pass
port, name, path, datagrams = sys.argv[1:]
for host in ('127.0.0.1', '0.0.0.0'):
    attempt(socket.AF_INET, socket.SOCK_STREAM, (host, int(port)))
attempt(socket.AF_INET6, socket.SOCK_STREAM, ('::ffff:127.0.0.1', int(port)))
attempt(socket.AF_INET, socket.SOCK_DGRAM, ('127.0.0.1', int(datagrams)))
attempt(socket.AF_UNIX, socket.SOCK_STREAM, '\\0' + name)
attempt(socket.AF_UNIX, socket.SOCK_STREAM, path)

# The usual way to find a free port, and then a server on it.
with socket.socket() as s:
    s.bind(('', 0))
    free = s.getsockname()[1]
with socket.create_server(('', free)):
    socket.create_connection(('localhost', free))
for address in ('\\0own' + name, '/tmp/' + name):
    with socket.socket(socket.AF_UNIX) as s:
        s.bind(address), s.listen(), socket.socket(socket.AF_UNIX).connect(address)
print('served')
";

#[test]
fn a_command_reaches_its_own_servers_and_none_of_the_machines() {
    require_program("python3");
    each(&GUARDED, "", |project| {
        let (port, reached) = server("");
        let name = format!("haft-test-{port}");
        let path = project.home.path("../socket");
        let unix = [
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
            UnixListener::bind(&path).unwrap(),
        ];
        let udp = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        project.home.put("sockets.py", SOCKETS);
        let words =
            format!("{port} {name} {} {}", path.display(), udp.local_addr().unwrap().port());
        assert_has(project.bash(&format!("python3 sockets.py {words}")), "served");

        assert_eq!(reached.try_iter().count(), 0);
        for listener in unix {
            listener.set_nonblocking(true).unwrap();
            assert!(listener.accept().is_err());
        }
        udp.set_nonblocking(true).unwrap();
        assert!(udp.recv(&mut [0]).is_err());
    });
}

#[test]
fn a_refusal_is_told_even_if_the_program_says_nothing() {
    each(&GUARDED, "echo x > ~/notes", |project| {
        let mut client = project.serve();
        for (command, reason) in
            [("read a < ~/notes", "allow_read: ["), ("echo > ~/new", "allow_write: [")]
        {
            let result =
                client.call("bash", json!({"command": format!("exec 2> /dev/null; {command}")}));
            assert_error(&result, "failed", reason);
        }
        // Nor is anything read into words that only look like one.
        let result =
            client.call("bash", json!({"command": "echo '/etc/x: Permission denied'; exit 1"}));
        assert!(!text_of(&result).contains("sandbox"), "{result}");
    });
}

#[test]
fn doctor_names_what_is_missing_and_its_remedy() {
    each(&[Way::Bare], "git init -q; echo A=1 > .env", |project| {
        let report = project.home.haft(&["doctor"]).out;
        assert!(!report.contains("NO:"), "{report}");
        assert_has(report, "There are no user namespaces");

        // With no listener either, only whole folders can be granted.
        refuse_listeners();
        assert_has(project.home.haft(&["doctor"]).out, "NO:  secret and protected files");
        project.refused("ls", "approval_required", "it would not be wholly in a sandbox");
    });
}

#[test]
fn if_mounts_are_refused_the_sandbox_is_still_whole() {
    each(&[Way::Plain], "git init -q; echo A=1 > .env", |project| {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                fail_call(libc::SYS_mount, Vec::new(), libc::EACCES);
                assert!(!project.home.has_namespaces());
                project.bash("echo a > f; git add -A; git commit -qm first");
                project.refused("cat .env", "approval_required", "secret file");
            });
        });
    });
}

/// Runs haft as on a kernel whose Landlock has this version.
fn with_landlock(home: &Home, version: u32, arguments: &[&str]) -> Ran {
    let pretend = format!("inject=landlock_create_ruleset:retval={version}:when=1");
    let mut strace = home.command("strace");
    strace.args(["-f", "-o", "/dev/null", "-e", "trace=landlock_create_ruleset", "-e", &pretend]);
    run(strace.arg(HAFT).args(arguments), "")
}

fn bash_with_landlock(project: &Project, version: u32, command: &str) -> Ran {
    with_landlock(
        &project.home,
        version,
        &["call", "bash", &json!({"command": command}).to_string()],
    )
}

#[test]
fn with_the_first_landlock_a_file_can_move_between_folders() {
    require_program("strace");
    each(&[Way::Plain, Way::Bare, Way::Unheard], "mkdir a b; touch a/f", |project| {
        // `mv` would copy, and `ln` does not.
        let ran = bash_with_landlock(project, 1, "ln a/f b/f && mv b/f b/g");
        assert_eq!(ran.code, 0, "{ran:?}");
    });
}

#[test]
fn with_an_old_landlock_nothing_outside_is_emptied_or_signalled() {
    require_program("strace");
    let source = "#include <fcntl.h>\n#include <unistd.h>\n\
        int main(int n, char **a) { return truncate(a[1], 0) && open(a[1], O_RDONLY | O_TRUNC) < 0; }";
    each(&[Way::Bare], "echo kept > ~/notes", |project| {
        project.home.put("empty.c", source);
        project.sh("cc empty.c -o empty");
        for version in [1, 2, 4] {
            let ran = bash_with_landlock(project, version, "./empty ~/notes || kill -0 $PPID");
            ran.assert_failed(1, "No such process");
        }
        // With no guard, it would be. So such a kernel counts as having no sandbox.
        refuse_listeners();
        bash_with_landlock(project, 2, "./empty ~/notes").assert_failed(1, "needs approval");
        assert_eq!(project.home.text("../notes").unwrap(), "kept\n");
    });
}
