//! Narrowing a test command to some of its tests.

use super::{
    invocation::{Invocation, Runner},
    maven, node, paths, project, shell,
    text::Read,
};

/// Programs that hand their arguments to a shell, which would undo the quoting.
const REPARSING: &[&str] = &["eval", "ssh", "watch", "su", "trap", "parallel", "-c"];

/// Adds a filter to `command`, in the way that its runner takes one.
///
/// The path of a file or a folder runs the tests in it, and other text those whose names match.
/// A filter that starts with `-` is taken as the runner's own options. Either way it is quoted,
/// so the shell sees only text. `read` gives the text of a file of the project.
pub fn with_filter(
    command: &str,
    filter: &str,
    read: &dyn Fn(&str) -> Option<String>,
) -> Result<String, String> {
    let filter = filter.trim();
    if filter.is_empty() {
        return Ok(command.to_owned());
    }
    if filter.contains('\0') {
        return Err("`filter` cannot hold a NUL character.".to_owned());
    }
    let mut invocation = Invocation::find(command)
        .filter(|it| it.runner.is_some() || !REPARSING.iter().any(|word| it.has(word)))
        .ok_or("Cannot tell where `filter` goes in this command. Put it in `command` instead.")?;
    let mut runner = invocation.runner;
    if runner == Some(Runner::Script) {
        let script = invocation.script().and_then(|name| project::script(read, name));
        let inner = script.as_deref().and_then(Invocation::find);
        runner = inner.as_ref().and_then(|inner| inner.runner);
        // A script's own paths would widen the run, and Node takes no option after them.
        if let (Some(script), Some(inner)) = (&script, &inner)
            && let Some(runner @ (Runner::Node | Runner::Jest | Runner::Vitest | Runner::Mocha)) =
                runner
            && (runner == Runner::Node || paths::is_path(runner, filter, read))
            && inner.has_paths(read)
        {
            return with_filter_in_script(&invocation, script, filter, read);
        }
        enter_script(&mut invocation);
    }
    if filter.starts_with('-') {
        let words = shlex::split(filter).ok_or("`filter` has an unclosed quote.")?;
        for word in words.iter() {
            if invocation.runner == Some(Runner::Node) {
                invocation.insert(word);
            } else {
                invocation.add(word);
            }
        }
        return Ok(invocation.render());
    }
    if let Some(runner) = runner
        && paths::is_path(runner, filter, read)
    {
        paths::select(&mut invocation, runner, filter, read);
        return Ok(invocation.render());
    }
    let option = match runner {
        Some(Runner::Cargo | Runner::Doctest) => {
            // Cargo itself takes only one name, and the command may have one already.
            invocation.pass_on();
            None
        }
        Some(Runner::Nextest) => None,
        Some(Runner::Pytest | Runner::Unittest) => Some("-k"),
        Some(Runner::Node) => {
            let option = format!("{}={filter}", node::NAME_OPTION);
            invocation.remove_option(node::NAME_OPTION);
            if invocation.runner == Some(Runner::Node) {
                invocation.insert(&option);
            } else {
                invocation.add(&option);
            }
            return Ok(invocation.render());
        }
        Some(Runner::Jest | Runner::Vitest) => Some("-t"),
        Some(Runner::Mocha) => Some("--grep"),
        Some(Runner::Go) => Some("-run"),
        Some(Runner::Gradle) => Some("--tests"),
        Some(Runner::Ctest) => Some("-R"),
        Some(Runner::Maven) => {
            invocation.remove_option("-Dtest");
            invocation.add(&format!("-Dtest={filter}"));
            if read("pom.xml").is_some_and(|pom| pom.contains("<module>")) {
                invocation.add(maven::ALLOW_EMPTY_MODULES);
            }
            return Ok(invocation.render());
        }
        Some(Runner::Script) | None => {
            return Err("Cannot tell how this command takes a filter. Give `filter` as the \
                        runner's own options, such as `-k name`, or put it in `command`."
                .to_owned());
        }
    };
    if let Some(option) = option {
        invocation.remove_option(option);
        invocation.add(option);
    }
    invocation.add(filter);
    Ok(invocation.render())
}

/// Puts the text of `script`, with the filter, in place of the command that runs it.
fn with_filter_in_script(
    invocation: &Invocation,
    script: &str,
    filter: &str,
    read: Read,
) -> Result<String, String> {
    let mut command = with_filter(script, filter, read)?;
    let alone = shell::commands(script).is_some_and(|commands| commands.len() == 1);
    if !(alone && script.starts_with("node ")) {
        // It may need the programs that the project has installed.
        command = format!("npm exec -c {}", shell::quote(&command));
    }
    invocation.replace_script(&command).ok_or_else(|| {
        "This script names its own files. Put the runner's command in `command` instead.".to_owned()
    })
}

/// npm keeps options for itself up to `--`. pnpm and Yarn would pass the `--` on.
pub(crate) fn enter_script(invocation: &mut Invocation) {
    if invocation.has("npm") {
        invocation.pass_on();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str) -> Option<String> {
        let package = r#"{"scripts": {"test": "tsc && jest", "odd": "./check",
            "node": "node --test", "glob": "node --test test/*.js",
            "built": "tsc && node --test out"}}"#;
        (name == "package.json").then(|| package.to_owned())
    }

    #[test]
    fn each_runner_has_its_way() {
        for (command, filter, expected) in [
            ("cargo test", "adds", "cargo test -- adds"),
            ("cargo test -- --nocapture", "adds", "cargo test -- --nocapture adds"),
            ("cargo nextest run", "adds", "cargo nextest run adds"),
            ("uv run pytest", "a and b", "uv run pytest -k 'a and b'"),
            ("python3 -m pytest", "a.py::b[1]", "python3 -m pytest 'a.py::b[1]'"),
            ("npm test", "adds", "npm test -- -t adds"),
            ("npm run odd", "--only x", "npm run odd -- --only x"),
            ("python3 -m unittest -b", "adds", "python3 -m unittest -b -k adds"),
            ("node --test a.js", "a b", "node --test '--test-name-pattern=a b' a.js"),
            ("node --test --test-name-pattern a", "b", "node --test --test-name-pattern=b"),
            ("node --test a.js", "--test-only", "node --test --test-only a.js"),
            ("npm run node", "adds", "npm run node -- --test-name-pattern=adds"),
            ("npm run glob | tail", "a", "node --test --test-name-pattern=a test/*.js | tail"),
            ("yarn built", "a", "npm exec -c 'tsc && node --test --test-name-pattern=a out'"),
            ("yarn test", "adds", "yarn test -t adds"),
            ("pnpm exec vitest run", "adds", "pnpm exec vitest run -t adds"),
            ("go test -run=Old ./...", "TestA", "go test ./... -run TestA"),
            ("mvn test", "Foo#adds", "mvn test '-Dtest=Foo#adds'"),
            ("./gradlew test", "*Foo", "./gradlew test --tests '*Foo'"),
            ("gradle test", "--tests 'com.example.Foo'", "gradle test --tests com.example.Foo"),
            ("./check", "-k 'a b'", "./check -k 'a b'"),
            ("make test", " ", "make test"),
            ("cd a && X=1 pytest 2>&1 | tail", "b", "cd a && X=1 pytest -k b 2>&1 | tail"),
            ("ctest -j$(nproc) # it's slow", "b", "ctest -j$(nproc) -R b # it's slow"),
        ] {
            assert_eq!(with_filter(command, filter, &read).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_filter_stays_text() {
        for filter in ["a; touch b", "$(touch b)", "`touch b`", "it's", "a\ntouch b", "*", "~"] {
            let command = with_filter("pytest", filter, &read).unwrap();
            assert!(command.starts_with("pytest -k '"));
            assert_eq!(shlex::split(&command).unwrap(), ["pytest", "-k", filter]);
        }
        let command = with_filter("pytest", "-k a; touch $(b) > c", &read).unwrap();
        assert_eq!(command, "pytest -k 'a;' touch '$(b)' '>' c");
    }

    #[test]
    fn what_cannot_be_done_safely_is_refused() {
        let how = "Cannot tell how this command takes a filter";
        let place = "Cannot tell where `filter` goes";
        for (command, filter, reason) in [
            ("make test", "adds", how),
            ("npm run odd", "adds", how),
            ("npm run glob -w a", "adds", "This script names its own files"),
            ("pytest", "-k 'open", "an unclosed quote"),
            ("pytest", "a\0b", "a NUL character"),
            ("pytest 'open", "adds", place),
            ("pytest \\", "adds", place),
            ("sh <<END\npytest\nEND", "adds", place),
            ("echo `pytest`", "-x", place),
            ("eval pytest", "-x", place),
            ("", "-x", place),
        ] {
            let error = with_filter(command, filter, &read).unwrap_err();
            assert!(error.contains(reason), "{command} with {filter}: {error}");
        }
    }
}
