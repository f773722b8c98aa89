//! `haft rules`

use std::io;

use crate::{Failure, Result, Setup, show};

#[derive(clap::Args)]
pub(crate) struct Rules {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Drop a rule that the answer "always" has kept
    Forget {
        /// The rule as `haft rules` shows it, such as 'net(example.com:443)'
        rule: String,
    },
}

impl Rules {
    pub(crate) fn run(&self, setup: &Setup) -> Result {
        let runtime = setup.onlooker()?;
        match &self.action {
            None => list(setup, &runtime),
            Some(Action::Forget { rule }) => forget(&runtime, rule),
        }
    }
}

fn list(setup: &Setup, runtime: &haft::Runtime) -> Result {
    let rules = runtime.rules();
    let config = setup.config().map(|file| file.display().to_string()).unwrap_or_default();
    // The rules come first, and then what only a config file can say.
    let origins = rules.origins().map(|origin| origin.unwrap_or("the command line"));
    let origins = origins.chain(std::iter::repeat(&*config));
    let text = rules.to_string();
    let mut rows = Vec::from_iter(text.lines().zip(origins).map(|(it, by)| (it.into(), by.into())));
    for kept in runtime.kept_rules()? {
        let mut origin = match kept.caller() {
            "local" => "kept by \"always\"".to_owned(),
            caller => format!("kept by \"always\", for {caller}"),
        };
        if kept.is_only_for_commands() {
            origin += ", only for commands";
        }
        rows.push((format!("allow {}", kept.rule()), origin));
    }
    rows.dedup();

    let width = rows.iter().map(|(rule, _): &(String, String)| rule.chars().count()).max();
    let width = width.unwrap_or(0).min(60);
    let mut table = format!("{} mode, in {}\n", rules.mode(), runtime.cwd().display());
    table.extend(rows.iter().map(|(rule, origin)| format!("{rule:width$}  {origin}\n")));
    show(io::stdout(), &table)
}

fn forget(runtime: &haft::Runtime, rule: &str) -> Result {
    let rule = rule.trim();
    let rule = rule.strip_prefix("allow ").unwrap_or(rule);
    let rules = runtime.rules();
    let given = rules.iter().zip(rules.origins()).find(|((_, text), _)| *text == rule);
    match (runtime.forget_rule(rule), given) {
        (Ok(()), _) => show(io::stdout(), &format!("Forgot {rule}.")),
        (Err(_), Some((_, Some(origin)))) => {
            Err(Failure::Failed(format!("That rule was not kept. Take it out of {origin}.")))
        }
        (Err(error), _) => Err(error.into()),
    }
}
