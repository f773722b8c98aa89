//! The approval prompt for a terminal.

use std::{
    io::{self, IsTerminal, Write},
    process::Command,
    sync::Arc,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    termios::{QueueSelector, tcflush},
};
use serde_json::Value;

use super::{Answer, Approver, Ask};
use crate::{
    Cancel, highlight, printable,
    wording::{self, one_line},
};

/// How many answers that mean nothing it takes to mean no.
const TRIES: usize = 3;

/// An [`Approver`] that asks on standard error and reads standard input, one ask at a time.
///
/// Characters that could hide text are spelled out. It uses colour unless `NO_COLOR` is set, and
/// edits with `VISUAL` or `EDITOR`.
#[derive(Clone, Debug)]
pub struct Terminal {
    colour: bool,
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Terminal {
    /// The prompt, or `None` unless standard input and standard error are both a terminal.
    pub fn open() -> Option<Terminal> {
        let colour =
            variable("NO_COLOR").is_none() && variable("TERM").is_none_or(|term| term != "dumb");
        (io::stdin().is_terminal() && io::stderr().is_terminal())
            .then(|| Terminal { colour, turn: Arc::default() })
    }
}

impl Approver for Terminal {
    async fn review(&self, ask: &Ask) -> Answer {
        let turn = self.turn.clone().lock_owned().await;
        let dialogue = Dialogue { ask: ask.clone(), colour: self.colour, given_up: Cancel::new() };
        let _give_up = dialogue.given_up.0.clone().drop_guard();
        let thread = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            dialogue.hold()
        });
        thread.await.ok().flatten().unwrap_or(Answer::Unanswered)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// One ask. Any method gives `None` once there will be no answer.
struct Dialogue {
    ask: Ask,
    colour: bool,
    given_up: Cancel,
}

impl Dialogue {
    fn hold(&self) -> Option<Answer> {
        // Keys pressed before the question was there to read are no answer to it.
        _ = tcflush(io::stdin(), QueueSelector::IFlush);
        self.say(&self.screen())?;
        for _ in 0..TRIES {
            match self.prompt("Allow it? [y/m/a/e/n/r/s] ")?.trim().to_lowercase().as_str() {
                "y" | "yes" => return Some(Answer::Approve),
                "m" | "remember" => return Some(Answer::Remember),
                "a" | "always" => return Some(Answer::Always),
                "n" | "no" => return Some(Answer::refuse("")),
                "s" | "stop" => return Some(Answer::Stop),
                "r" | "reason" => {
                    return Some(Answer::refuse(self.prompt("Tell the model why: ")?));
                }
                "e" | "edit" => match self.edit()? {
                    Ok(arguments) => return Some(Answer::edit(arguments)),
                    Err(problem) => self.say(&format!("{}\n", printable(&problem)))?,
                },
                _ => {}
            }
        }
        None
    }

    /// The preview, and then the question, which a long preview therefore cannot push out of sight.
    fn screen(&self) -> String {
        let ask = &self.ask;
        let mut screen = String::from("\n");
        let preview =
            if self.colour { highlight(ask.preview()).into() } else { printable(ask.preview()) };
        // The margin keeps the model's text from passing for ours.
        screen.extend(preview.lines().map(|line| format!("│ {line}\n")));
        let lines = wording::count(ask.preview().lines().count(), "line");
        screen += &format!("\n{} (the preview above has {lines})\n", self.bold(ask.tool()));
        screen.extend(ask.reasons().iter().map(|reason| format!("{}\n", one_line(reason))));
        let always = format!("always: keeps {} for this workspace", wording::list(ask.rules(), 20));
        let choices = [
            ("y", "yes, once"),
            ("m", "remember: yes, until haft stops"),
            ("a", &always),
            ("e", "edit"),
            ("n", "no"),
            ("r", "no, with a reason"),
            ("s", "stop the run"),
        ];
        // There is nothing to keep about a loss, or a server's question.
        let applies = |key: &str| !["m", "a"].contains(&key) || !ask.rules().is_empty();
        let choices = choices.into_iter().filter(|(key, _)| applies(key));
        screen.extend(
            choices.map(|(key, meaning)| format!("  {}  {}\n", self.bold(key), one_line(meaning))),
        );
        screen
    }

    fn bold(&self, text: &str) -> String {
        if self.colour { format!("\x1b[1m{text}\x1b[0m") } else { text.to_owned() }
    }

    /// Has the reviewer change one argument as plain text, or all of them as JSON.
    fn edit(&self) -> Option<Result<Value, String>> {
        let mut arguments = self.ask.arguments().clone();
        let texts: Vec<(&String, &str)> = arguments
            .as_object()?
            .iter()
            .filter_map(|(name, value)| Some((name, value.as_str()?)))
            .collect();
        let likely =
            texts.iter().max_by_key(|(name, text)| (*name != "path" && *name != "old", text.len()));
        let likely = likely.map_or("all", |(name, _)| name);
        let names: Vec<&str> = texts.iter().map(|(name, _)| name.as_str()).chain(["all"]).collect();
        let choice =
            self.prompt(&one_line(&format!("Edit which of {}? [{likely}] ", names.join(", "))))?;
        let name = Some(choice.trim()).filter(|name| !name.is_empty()).unwrap_or(likely).to_owned();

        Some(match arguments[&name].as_str() {
            Some(old) => self.rewrite(old)?.map(|new| {
                arguments[&name] = new.into();
                arguments
            }),
            None if name == "all" => self.rewrite(&format!("{arguments:#}"))?.and_then(|new| {
                serde_json::from_str(&new)
                    .map_err(|error| format!("That is not valid JSON: {error}."))
            }),
            None => Err(wording::unknown("argument", &name, &names)),
        })
    }

    fn rewrite(&self, old: &str) -> Option<Result<String, String>> {
        let new = match variable("VISUAL").or_else(|| variable("EDITOR")) {
            Some(editor) => {
                run_editor(&editor, old).map_err(|error| format!("The editor failed: {error}."))
            }
            None => Ok(self.prompt("New value, on one line (set EDITOR for more): ")? + "\n"),
        };
        // Editors end the last line, whether or not it was.
        Some(new.map(|new| {
            new.strip_suffix('\n').filter(|_| !old.ends_with('\n')).unwrap_or(&new).to_owned()
        }))
    }

    fn say(&self, text: &str) -> Option<()> {
        io::stderr().write_all(text.as_bytes()).ok()
    }

    /// Reads a line a byte at a time, so that nothing meant for a later prompt is held back.
    fn prompt(&self, question: &str) -> Option<String> {
        self.say(question)?;
        let stdin = io::stdin();
        let mut line = Vec::new();
        while !self.given_up.is_cancelled() {
            let tick = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
            if poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&tick)).unwrap_or(0) == 0 {
                continue;
            }
            let mut byte = [0];
            match (rustix::io::read(&stdin, &mut byte), byte) {
                (Ok(1), [b'\n' | b'\r']) => {
                    return Some(String::from_utf8_lossy(&line).into_owned());
                }
                (Ok(1), _) => line.extend(byte),
                _ => break,
            }
        }
        self.say("\nNo answer, so the call does not run.\n");
        None
    }
}

fn run_editor(editor: &str, text: &str) -> io::Result<String> {
    let mut file = tempfile::Builder::new().prefix("haft-edit-").tempfile()?;
    file.write_all(text.as_bytes())?;
    // As with git, the variable is a command line, and the file is one more argument to it.
    let status = Command::new("sh")
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(file.path())
        .status()?;
    if !status.success() {
        return Err(io::Error::other(status.to_string()));
    }
    std::fs::read_to_string(file.path())
}
