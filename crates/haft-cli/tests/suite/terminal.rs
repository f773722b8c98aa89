//! What a person sees and types, through a real pseudo-terminal.

use std::{
    ffi::OsStr,
    fs::File,
    io::{Read, Write},
    os::unix::ffi::OsStrExt,
    process::{Child, Command},
    sync::mpsc::{Receiver, channel},
};

use rustix::{
    fs::{Mode, OFlags},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
};

use crate::{
    fixture::{HAFT, Home, assert_has, exit_status},
    harness::TIMEOUT,
};

const PROMPT: &str = "Allow it? ";

pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    screen: Vec<u8>,
    seen: usize,
}

impl Terminal {
    pub fn start(mut command: Command, typed_ahead: &str) -> Terminal {
        let master =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device =
            || rustix::fs::open(OsStr::from_bytes(name.as_bytes()), flags, Mode::empty()).unwrap();
        command.stdin(device()).stdout(device()).stderr(device());
        let mut keyboard = File::from(master);
        keyboard.write_all(typed_ahead.as_bytes()).unwrap();

        let mut display = keyboard.try_clone().unwrap();
        let (send, output) = channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut buffer) {
                _ = send.send(buffer[..length].to_vec());
            }
        });
        Terminal { child: command.spawn().unwrap(), keyboard, output, screen: Vec::new(), seen: 0 }
    }

    /// Waits for `text`, and gives all that has been shown since the last wait.
    pub fn until(&mut self, text: &str) -> String {
        loop {
            let shown = String::from_utf8_lossy(&self.screen[self.seen..]).into_owned();
            if shown.contains(text) {
                self.seen = self.screen.len();
                return shown;
            }
            let more = self.output.recv_timeout(TIMEOUT);
            self.screen.extend(more.unwrap_or_else(|_| panic!("no {text:?} in {shown:?}")));
        }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn write(home: &Home, content: &str) -> Command {
    let mut command = home.command(HAFT);
    command.args(["call", "write", "path=f", &format!("content={content}"), "--mode", "ask"]);
    command
}

#[test]
fn each_key_gives_its_answer() {
    let edit = [(PROMPT, "e\n"), ("[content]", "\n"), ("New value", "typed\n"), (PROMPT, "y\n")];
    let cases: [(&[_], _, _); 9] = [
        (&[(PROMPT, "y\n")], "Replaced f", "new"),
        (&[("write(./f)", "a\n")], "Replaced f", "new"),
        (&[("write(./f)", "m\n")], "Replaced f", "new"),
        (&edit, "The user edited", "typed"),
        (&[(PROMPT, "n\n")], "denied: The user refused this call", "old"),
        (&[(PROMPT, "r\n"), ("why", "Use tabs.\n")], "said: Use tabs.", "old"),
        (&[(PROMPT, "s\n")], "stopped the run", "old"),
        (&[(PROMPT, "\n"), (PROMPT, "yep\n"), (PROMPT, "ok\n")], "Nobody has approved it", "old"),
        (&[(PROMPT, "\x04")], "Nobody has approved it", "old"),
    ];
    for (dialogue, ending, content) in cases {
        let home = Home::with(&[("f", "old")]);
        // What was typed before the question is no answer to it.
        let mut terminal = Terminal::start(write(&home, "new"), "y\n");
        for (shown, keys) in dialogue {
            terminal.until(shown);
            terminal.press(keys);
        }
        terminal.until(ending);
        assert_eq!(exit_status(&mut terminal.child).success(), content != "old");
        assert_eq!(home.text("f").unwrap(), content);
        let is_kept = home.haft(&["rules"]).out.contains("write(./f)");
        assert_eq!(is_kept, dialogue[0].1 == "a\n");
    }
}

#[test]
fn an_edit_goes_through_the_users_editor() {
    let home = Home::with(&[]);
    let mut command = write(&home, "one\ntwo\n");
    command.env("EDITOR", "sed -i s/two/2/");
    let mut terminal = Terminal::start(command, "");
    for (shown, keys) in [(PROMPT, "e\n"), ("[content]", "\n"), (PROMPT, "y\n")] {
        terminal.until(shown);
        terminal.press(keys);
    }
    terminal.until("Created f");
    assert_eq!(home.text("f").unwrap(), "one\n2\n");
}

#[test]
fn the_diff_is_coloured_and_nothing_in_it_can_hide() {
    let home = Home::with(&[("f", "old\n")]);
    let content = "evil\r\x1b[2Kfine\x08\u{202e}\u{9b}\n";
    let screen = Terminal::start(write(&home, content), "").until(PROMPT);
    assert_has(&screen, "\x1b[31m-old\x1b[0m");
    assert_has(&screen, concat!("\x1b[32m", r"+evil\r\u{1b}[2Kfine\u{8}\u{202e}\u{9b}", "\x1b[0m"));

    let mut plain = write(&home, content);
    plain.env("NO_COLOR", "1");
    let screen = Terminal::start(plain, "").until(PROMPT).replace("\r\n", "");
    assert!(!screen.contains(char::is_control), "{screen:?}");
}

#[test]
fn output_cannot_command_the_terminal() {
    let home = Home::with(&[("f", "\x1b]0;title\x07end\n")]);
    let mut command = home.command(HAFT);
    command.args(["call", "read", "f"]);
    assert_eq!(Terminal::start(command, "").until("end\r\n"), "\\u{1b}]0;title\\u{7}end\r\n");
}

#[test]
fn serve_tells_a_person_how_to_connect() {
    let home = Home::with(&[]);
    let mut command = home.command(HAFT);
    command.arg("serve");
    assert_has(Terminal::start(command, "").until("--root"), "mcpServers");
}

#[test]
fn a_diff_is_coloured_and_an_approval_is_shown_before_it_is_given() {
    let home = Home::with(&[("f", "old\n")]);
    let haft = |arguments: &[&str]| {
        let mut command = home.command(HAFT);
        command.args(arguments);
        Terminal::start(command, "")
    };
    let write = ["call", "write", "f", "content=new\x1b[2J\n", "--mode", "ask"];
    let refusal = home.haft(&write).err;
    let id = &refusal.split_once("haft approve ").unwrap().1[..12];
    for (answer, code) in [("n\n", 1), ("y\n", 0)] {
        let mut terminal = haft(&["approve", id]);
        assert_has(terminal.until(PROMPT), "│ \x1b[32m+new\\u{1b}[2J");
        terminal.press(answer);
        assert_eq!(exit_status(&mut terminal.child).code(), Some(code));
        assert_eq!(home.haft(&write).code, code);
    }
    assert_has(haft(&["diff"]).until("[2J"), "\x1b[31m-old\x1b[0m\r\n\x1b[32m+new\\u{1b}[2J");
    assert_eq!(home.haft(&["diff"]).out, "--- f\n+++ f\n@@ -1,1 +1,1 @@\n-old\n+new\x1b[2J\n");
}
