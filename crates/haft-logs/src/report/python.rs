//! Choosing the commands for a Python project: its runner, and the interpreter to run it with.

use super::text::Read;

const MANIFESTS: [&str; 4] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
/// Where pytest is named by a project that uses it without configuring it.
const REQUIREMENTS: [&str; 4] =
    ["requirements.txt", "requirements-dev.txt", "requirements-test.txt", "setup.py"];
const TEST_FOLDERS: [&str; 2] = ["tests", "test"];
/// How many test files of a folder are read to see how they are written.
const MAX_SAMPLES: usize = 10;

/// Python has nothing to build but a package, which takes a manager.
pub(crate) fn build_command(read: Read) -> Option<String> {
    let manager = manager(read)?;
    read("pyproject.toml")?.contains("[build-system]").then(|| format!("{manager} build"))
}

/// pytest can run unittest's tests too, so it is the choice unless there is no sign of it.
pub(crate) fn test_command(read: Read) -> Option<String> {
    let mentions = |name: &str, text| read(name).is_some_and(|it| it.contains(text));
    let at_top = samples(read, ".");
    let (folder, in_folder) = TEST_FOLDERS
        .into_iter()
        .map(|folder| (folder, samples(read, folder)))
        .find(|(_, samples)| !samples.is_empty())
        .unwrap_or_default();
    let tests = || at_top.iter().chain(&in_folder);
    let has_manifest = MANIFESTS.into_iter().any(|name| read(name).is_some());
    if !has_manifest && venv(read).is_none() && tests().next().is_none() {
        return None;
    }

    let needs_pytest = REQUIREMENTS.into_iter().any(|name| mentions(name, "pytest"))
        || tests().any(|test| pattern!(r"(?m)pytest|^(?:async )?def test").matches(test));
    let uses_unittest = tests().any(|test| test.contains("TestCase"))
        || ["README.md", "tox.ini", "pyproject.toml"].iter().any(|it| mentions(it, "-m unittest"));
    if needs_pytest || !uses_unittest {
        return Some(pytest(read));
    }
    // With `-b`, what a test prints comes with its failure. Discovery enters only packages.
    let python = interpreter(read);
    Some(if in_folder.is_empty() || is_package(read, folder) {
        format!("{python} -m unittest -b")
    } else {
        format!("{python} -m unittest discover -b -s {folder}")
    })
}

pub(crate) fn configures_pytest(read: Read) -> bool {
    let mentions = |name| read(name).is_some_and(|text| text.contains("pytest"));
    ["pytest.ini", "conftest.py", "tests/conftest.py"].into_iter().any(|it| read(it).is_some())
        || ["pyproject.toml", "setup.cfg", "tox.ini"].into_iter().any(mentions)
}

pub(crate) fn pytest(read: Read) -> String {
    format!("{} -m pytest", interpreter(read))
}

pub(crate) fn is_package(read: Read, folder: &str) -> bool {
    read(&format!("{folder}/__init__.py")).is_some()
}

/// The text of the first test files in `folder`.
fn samples(read: Read, folder: &str) -> Vec<String> {
    let listing = read(folder).unwrap_or_default();
    let names = listing.lines().filter(|name| name.starts_with("test") && name.ends_with(".py"));
    let paths = names.take(MAX_SAMPLES).map(|name| format!("{folder}/{name}"));
    paths.filter_map(|path| read(path.trim_start_matches("./"))).collect()
}

fn interpreter(read: Read) -> String {
    match (manager(read), venv(read)) {
        (Some(manager), _) => format!("{manager} run python"),
        (None, Some(folder)) => format!("{folder}/bin/python"),
        (None, None) => "python3".to_owned(),
    }
}

fn manager(read: Read) -> Option<&'static str> {
    let managers = ["uv", "poetry"];
    let project = read("pyproject.toml")?;
    let locked = managers.into_iter().find(|name| read(&format!("{name}.lock")).is_some());
    locked.or_else(|| managers.into_iter().find(|name| project.contains(&format!("[tool.{name}"))))
}

/// The interpreter is a link out of the project, which `read` may not be allowed to follow.
fn venv(read: Read) -> Option<&'static str> {
    let has = |folder: &str, name: &str| read(&format!("{folder}/{name}")).is_some();
    [".venv", "venv"].into_iter().find(|it| has(it, "pyvenv.cfg") || has(it, "bin/python"))
}
