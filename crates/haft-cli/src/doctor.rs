//! `haft doctor`

use std::{io, path::Path, process::Command};

use haft::{Runtime, Spec, journal::Storage, policy::Mode};

use crate::{
    Failure, Result, Setup, imports,
    options::{OPT_IN, secrets},
    show, stray_config, usage,
};

pub(crate) fn run(setup: &Setup) -> Result {
    let (builder, model) = setup.builder_and_model(None, &OPT_IN)?;
    let runtime = builder.call_unlisted(true).build().map_err(usage)?;
    let servers = setup.block_on(setup.imports.start(&runtime));
    let rules = runtime.rules();
    let git = git_version();
    let config = match (setup.config(), &setup.user_config) {
        (Some(file), _) => file.display().to_string(),
        (None, Some(file)) => format!("none (it would be {})", file.display()),
        (None, None) => "none".to_owned(),
    };
    let lines = |items: Vec<String>, between| {
        if items.is_empty() { "none".to_owned() } else { items.join(between) }
    };
    let state_dir = setup.state_dir.as_ref().map(|dir| dir.display().to_string());
    let rows = [
        ("version", env!("CARGO_PKG_VERSION").to_owned()),
        ("workspace", runtime.cwd().display().to_string()),
        ("guest", guest(&runtime)),
        ("config", config),
        ("state", state_dir.unwrap_or("in memory, since there is no home folder".to_owned())),
        ("journal", runtime.storage().as_str().to_owned()),
        ("undo", undo(&runtime).to_owned()),
        ("mode", rules.mode().to_string()),
        ("rules", lines(rules.to_string().lines().map(str::to_owned).collect(), "\n")),
        ("tools", lines(runtime.tools().map(|spec| spec.name().to_owned()).collect(), ", ")),
        ("mcp", lines(servers.iter().map(imports::summary).collect(), "\n")),
        ("masked", lines(secrets().map(|(name, _)| name).collect(), ", ")),
        ("telemetry", if setup.telemetry.is_some() { "OTLP over HTTP" } else { "off" }.to_owned()),
        ("files", "path rules are enforced, through directory handles".to_owned()),
        ("sandbox", sandbox(&runtime)),
        ("commands", allowance(&runtime)),
        ("index", index(&runtime)),
        ("web search", search(&runtime)),
        (
            "model",
            model.map_or("none".to_owned(), |model| {
                format!("{model}, which host rules do not bind")
            }),
        ),
        ("git", git.clone().unwrap_or("not found".to_owned())),
    ];
    let mut text = String::new();
    text.extend(rows.map(|(name, value)| {
        format!("{name:<11}{}\n", value.replace('\n', &format!("\n{:11}", "")))
    }));
    text.extend(
        warnings(setup, &runtime, git.is_some())
            .into_iter()
            .chain(servers.into_iter().flat_map(imports::warnings))
            .map(|warning| format!("\nwarning: {warning}\n")),
    );
    show(io::stdout(), &text)
}

fn undo(runtime: &Runtime) -> &'static str {
    if runtime.storage() == Storage::Off {
        "off"
    } else if runtime.guarantees().listens() && runtime.rules().mode() != Mode::Unrestricted {
        "by the listener, which saves ahead of each change that a sandboxed command makes"
    } else {
        "by comparison: the workspace is saved before a command, and compared afterwards"
    }
}

fn guest(runtime: &Runtime) -> String {
    match runtime.reach_guest() {
        Ok(true) => "connected: the workspace and the sandbox are there".to_owned(),
        Ok(false) => "none".to_owned(),
        Err(error) => format!("NO: {error}"),
    }
}

fn sandbox(runtime: &Runtime) -> String {
    let found = runtime.guarantees();
    let rows = [
        (found.confines, "commands reach only the folders that they are granted"),
        (found.hides, "secret and protected files are closed to commands"),
        (found.routes, "commands reach only their caller's servers, and allowed hosts by a proxy"),
        (found.reaps, "no process can outlive its command"),
    ];
    rows.map(|(holds, what)| format!("{} {what}", if holds { "yes:" } else { "NO: " })).join("\n")
}

fn allowance(runtime: &Runtime) -> String {
    match haft::exec::allowance(runtime.limits()) {
        _ if matches!(runtime.reach_guest(), Ok(true)) => "limited by the guest".to_owned(),
        Some((bytes, processes)) => {
            format!("up to {} MiB of memory and {processes} processes each", bytes >> 20)
        }
        None => "no limit on memory or processes".to_owned(),
    }
}

fn index(runtime: &Runtime) -> String {
    match runtime.limits().index_bytes {
        0 => "off".to_owned(),
        bytes => format!("up to {} MiB, once searches prove slow", bytes.div_ceil(1 << 20)),
    }
}

fn search(runtime: &Runtime) -> String {
    match runtime.tool("web_search").and_then(|spec| spec.description().split_once(" with ")) {
        Some((_, rest)) => rest.split('.').next().unwrap_or(rest).to_owned(),
        None => "none (set [search] in the config file, or a provider's variable)".to_owned(),
    }
}

fn git_version() -> Option<String> {
    // As the library does, since the user's `PATH` may lead into the workspace.
    let system = "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin:/opt/homebrew/bin";
    let output = Command::new("git").env("PATH", system).arg("--version").output().ok()?;
    Some(
        String::from_utf8_lossy(&output.stdout)
            .trim()
            .trim_start_matches("git version ")
            .to_owned(),
    )
}

fn warnings(setup: &Setup, runtime: &Runtime, has_git: bool) -> Vec<String> {
    let mut warnings = Vec::new();
    let rules = runtime.rules();
    if let Err(Failure::Usage(problem)) = setup.check_root() {
        warnings.push(problem);
    }
    warnings.extend(runtime.skill_problems().iter().map(ToString::to_string));
    if rules.mode() == Mode::Unrestricted {
        warnings.push(
            "In unrestricted mode, tools can reach every file that you can, secret ones too."
                .into(),
        );
    }
    if let Some(reason) = runtime.guarantees().reason {
        warnings.push(format!(
            "The sandbox is incomplete: {reason}. A command that needs what is missing will ask."
        ));
    }
    warnings.extend(runtime.guarantees().gaps);
    for spec in runtime.tools().filter(|spec| spec.category() == "process") {
        warnings.push(format!(
            "Path and host rules cannot see inside the tool `{}`, unless it has `sandbox = true`.",
            spec.name()
        ));
    }
    let is_endpoint = |spec: &&Spec| spec.category() == "endpoint" || spec.name() == "web_search";
    for spec in runtime.tools().filter(is_endpoint) {
        warnings.push(format!(
            "The tool `{}` needs no allow rule for its server, and host rules cannot see inside that.",
            spec.name()
        ));
    }
    let lines = rules.to_string();
    let loosens =
        |line: &&str| line.starts_with("allow write(") || *line == "allow by default for write";
    if let Some(line) = lines.lines().find(loosens).filter(|_| rules.mode() == Mode::ReadOnly) {
        warnings.push(format!("The mode is read-only, but rules come before it: {line}."));
    }
    warnings.extend(stray_config::warning(setup, runtime));
    warnings.extend(setup.imports.unmatched(runtime));
    match runtime.check_git() {
        Err(error) => warnings.push(format!(
            "The workspace's repository cannot be read. {error} Where that leaves haft unable to \
             tell which files are hooks or tracked, writes ask and secret files stay closed."
        )),
        Ok(()) if !has_git => {
            warnings.push("Git was not found, so the git tool cannot work.".into());
        }
        Ok(()) => {}
    }
    if let Some(Err(error)) = setup.state_dir.as_deref().map(check_writable) {
        warnings.push(format!(
            "The state folder cannot be written, so long output cannot be saved, and nothing can be changed unless the journal is off: {error}."
        ));
    }
    warnings
}

/// Tries the folder, or the nearest one above it that exists, and leaves nothing behind.
fn check_writable(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    tempfile::tempfile_in(folder.ancestors().find(|folder| folder.exists()).unwrap_or(&folder))
        .map(drop)
}
