//! Narrowing a test command to some of its tests.

use super::{
    invocation::{Invocation, Runner},
    maven, project,
    tally::Selector,
};

/// Programs that hand their arguments to a shell, which would undo the quoting.
const REPARSING: &[&str] = &["eval", "ssh", "watch", "su", "trap", "parallel", "-c"];

/// Adds a filter on test names to `command`, in the way that its runner takes one.
///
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
        runner = script.and_then(|script| Invocation::find(&script)?.runner);
        enter_script(&mut invocation);
    }
    if filter.starts_with('-') {
        let words = shlex::split(filter).ok_or("`filter` has an unclosed quote.")?;
        for word in words.iter() {
            invocation.add(word);
        }
        return Ok(invocation.render());
    }
    let option = match runner {
        Some(Runner::Cargo | Runner::Doctest) => {
            // Cargo itself takes only one name, and the command may have one already.
            invocation.pass_on();
            None
        }
        Some(Runner::Nextest) => None,
        Some(Runner::Pytest) if filter.contains(".py::") || filter.ends_with(".py") => None,
        Some(Runner::Pytest) => Some("-k"),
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

/// npm keeps options for itself up to `--`. pnpm and Yarn would pass the `--` on.
fn enter_script(invocation: &mut Invocation) {
    if invocation.has("npm") {
        invocation.pass_on();
    }
}

/// A command that runs one test: `command` narrowed if possible, or else the runner's usual one.
pub(crate) fn rerun(command: &str, selector: &Selector) -> Option<String> {
    let (usual, program) = match selector.runner {
        Runner::Cargo | Runner::Doctest => ("cargo test", Runner::Cargo),
        Runner::Nextest => ("cargo nextest run", Runner::Nextest),
        Runner::Pytest => ("pytest", Runner::Pytest),
        Runner::Jest => ("npx jest", Runner::Jest),
        Runner::Vitest => ("npx vitest run", Runner::Vitest),
        Runner::Go => ("go test ./...", Runner::Go),
        Runner::Maven => ("mvn test", Runner::Maven),
        Runner::Gradle => ("gradle test", Runner::Gradle),
        Runner::Mocha | Runner::Ctest | Runner::Script => return None,
    };
    let scripted = matches!(program, Runner::Jest | Runner::Vitest);
    let fits = |runner| runner == program || (scripted && runner == Runner::Script);
    let given = Invocation::find(command).filter(|it| it.runner.is_some_and(fits));
    let mut invocation = given.or_else(|| Invocation::find(usual))?;

    // An earlier filter would add its tests to the one, or clash with it.
    match program {
        Runner::Cargo => {
            // Without these, an ignored test would not run again.
            let ignored = invocation.has("--ignored") || invocation.has("--include-ignored");
            invocation.remove_passed_on();
            if selector.runner == Runner::Doctest && !invocation.has("--doc") {
                invocation.add("--doc");
            }
            invocation.pass_on();
            if ignored {
                invocation.add("--include-ignored");
            }
        }
        Runner::Nextest => {
            invocation.remove_passed_on();
            invocation.remove_option("-E");
        }
        // A path cannot be told from an option's value, and any path would widen the run.
        Runner::Pytest => invocation.remove_if(|_| true),
        Runner::Go => invocation.remove_option("-run"),
        Runner::Maven => {
            invocation.remove_option("-Dtest");
            invocation.remove_if(|word| word == maven::ALLOW_EMPTY_MODULES);
        }
        Runner::Gradle => {
            invocation.remove_option("--tests");
            // `--tests` belongs to the task before it, and these two do not take it.
            if invocation.has("build") || invocation.has("check") {
                invocation.remove_if(|word| matches!(word, "build" | "check" | "test"));
                invocation.add("test");
            }
        }
        _ => {
            invocation.remove_option("-t");
            invocation.remove_option("--testNamePattern");
            enter_script(&mut invocation);
        }
    }
    for argument in selector.arguments.iter() {
        invocation.add(argument);
    }
    Some(invocation.render())
}

/// Makes a name match itself in a JavaScript or Go pattern. `regex::escape` would also escape
/// `-`, `#` and `&`, which neither needs.
pub(crate) fn escape(name: &str) -> String {
    let mut escaped = String::with_capacity(name.len());
    for character in name.chars() {
        if r"\.+*?()|[]{}^$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str) -> Option<String> {
        let package = r#"{"scripts": {"test": "tsc && jest", "odd": "./check"}}"#;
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
