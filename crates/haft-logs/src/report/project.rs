//! Choosing the command that builds or tests a project, from its files.
//!
//! A language's own manifest comes before a Makefile, which in such a project mostly wraps it,
//! and `package.json` comes last of the manifests, since many projects have one only for assets.

use super::{python, text::Read};

const CMAKE_BUILD: &str = "cmake -S . -B build && cmake --build build";

/// The command that builds the project whose files `read` gives.
pub fn build_command(read: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let has = |name| read(name).is_some();
    Some(if has("Cargo.toml") {
        "cargo build".to_owned()
    } else if has("go.mod") {
        "go build ./...".to_owned()
    } else if let Some(maven) = maven(read) {
        format!("{maven} compile")
    } else if let Some(gradle) = gradle(read) {
        // `build` would run the tests too.
        format!("{gradle} assemble")
    } else if script(read, "build").is_some() {
        format!("{} run build", package_manager(read))
    } else if has("tsconfig.json") {
        // Left to itself, npx would fetch an unrelated package that is named `tsc`.
        "npx --no-install tsc".to_owned()
    } else if makefile(read).is_some() {
        "make".to_owned()
    } else if has("CMakeLists.txt") {
        CMAKE_BUILD.to_owned()
    } else {
        return python::build_command(read);
    })
}

/// The command that tests the project whose files `read` gives.
pub fn test_command(read: &dyn Fn(&str) -> Option<String>) -> Option<String> {
    let has = |name| read(name).is_some();
    Some(if has("Cargo.toml") {
        // Otherwise the counts stop at the first binary that fails.
        "cargo test --no-fail-fast".to_owned()
    } else if has("go.mod") {
        // Only with `-v` are the tests that pass named, and so counted.
        "go test -v ./...".to_owned()
    } else if let Some(maven) = maven(read) {
        format!("{maven} test")
    } else if let Some(gradle) = gradle(read) {
        format!("{gradle} test")
    } else if python::configures_pytest(read) {
        python::pytest(read)
    } else if script(read, "test").is_some_and(|script| !script.contains("no test specified")) {
        format!("{} test", package_manager(read))
    } else if let Some(target) = make_target(read) {
        format!("make {target}")
    } else if has("CMakeLists.txt") {
        format!("{CMAKE_BUILD} && ctest --test-dir build --output-on-failure")
    } else if let Some(command) = python::test_command(read) {
        command
    } else if has_only_node_tests(read) {
        "node --test".to_owned()
    } else {
        return None;
    })
}

/// A script of `package.json`.
pub(crate) fn script(read: Read, name: &str) -> Option<String> {
    let text = read("package.json")?;
    let package: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    Some(package["scripts"][name].as_str()?.to_owned())
}

fn package_manager(read: Read) -> &'static str {
    let package = read("package.json").unwrap_or_default();
    let declared = pattern!(r#""packageManager"\s*:\s*"(\w+)@"#).groups(&package);
    let signs = [
        ("pnpm", ["pnpm-lock.yaml", "pnpm-workspace.yaml"]),
        ("yarn", ["yarn.lock", ".yarnrc.yml"]),
    ];
    let found = signs.into_iter().find(|(name, files)| match declared {
        Some([declared]) => declared == *name,
        None => files.iter().any(|file| read(file).is_some()),
    });
    found.map_or("npm", |(name, _)| name)
}

/// Whether there is a folder in which Node looks for tests, and no other runner to claim it.
fn has_only_node_tests(read: Read) -> bool {
    let others = pattern!(r#""(?:jest|vitest|mocha|ava|tap|jasmine)""#);
    read("test").is_some() && read("package.json").is_some_and(|package| !others.matches(&package))
}

fn maven(read: Read) -> Option<&'static str> {
    read("pom.xml")?;
    Some(if read("mvnw").is_some() { "./mvnw -B" } else { "mvn -B" })
}

fn gradle(read: Read) -> Option<&'static str> {
    let scripts = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    scripts.into_iter().find_map(read)?;
    Some(if read("gradlew").is_some() { "./gradlew" } else { "gradle" })
}

fn makefile(read: Read) -> Option<String> {
    ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(read)
}

fn make_target(read: Read) -> Option<&'static str> {
    let makefile = makefile(read)?;
    let rule = pattern!(r"^([\w ./-]+)::?(?:[^=:]|$)");
    let rules = || makefile.lines().filter_map(|line| rule.groups(line));
    let defined = |target: &&str| rules().any(|[names]| names.split(' ').any(|it| it == *target));
    ["test", "check"].into_iter().find(defined)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(files: &[(&str, &str)], build: &str, test: &str) {
        let read = |name: &str| files.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        assert_eq!(build_command(&read).unwrap_or_default(), build);
        assert_eq!(test_command(&read).unwrap_or_default(), test);
    }

    #[test]
    fn manifests() {
        check(&[], "", "");
        check(&[("Cargo.toml", ""), ("Makefile", "")], "cargo build", "cargo test --no-fail-fast");
        check(&[("go.mod", "")], "go build ./...", "go test -v ./...");
        check(&[("pom.xml", ""), ("mvnw", "")], "./mvnw -B compile", "./mvnw -B test");
        check(&[("build.gradle.kts", "")], "gradle assemble", "gradle test");
        check(&[("build.gradle", ""), ("gradlew", "")], "./gradlew assemble", "./gradlew test");
    }

    #[test]
    fn package_scripts() {
        let package = ("package.json", r#"{"scripts": {"build": "tsc", "test": "jest"}}"#);
        check(&[package], "npm run build", "npm test");
        check(&[package, ("pnpm-lock.yaml", "")], "pnpm run build", "pnpm test");
        check(&[package, ("yarn.lock", "")], "yarn run build", "yarn test");
        let declared = r#"{"packageManager": "pnpm@9.1.0", "scripts": {"test": "node --test"}}"#;
        check(&[("package.json", declared), ("yarn.lock", "")], "", "pnpm test");
        check(&[("package.json", "{}"), ("test", "")], "", "node --test");
        let fresh = ("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#);
        check(&[fresh, ("tsconfig.json", "")], "npx --no-install tsc", "");
        check(&[("package.json", "[1")], "", "");
    }

    #[test]
    fn python_make_and_cmake() {
        check(&[("pytest.ini", "")], "", "python3 -m pytest");
        check(&[("setup.py", ""), (".venv/pyvenv.cfg", "")], "", ".venv/bin/python -m pytest");
        check(&[("Makefile", "test := 1\nlint check: all\n")], "make", "make check");
        let ctest = format!("{CMAKE_BUILD} && ctest --test-dir build --output-on-failure");
        check(&[("CMakeLists.txt", "")], CMAKE_BUILD, &ctest);
    }

    #[test]
    fn python_runs_through_its_manager() {
        let pytest = ("pyproject.toml", "[build-system]\n[tool.pytest.ini_options]");
        check(&[pytest, ("uv.lock", "")], "uv build", "uv run python -m pytest");
        check(&[pytest, ("poetry.lock", "")], "poetry build", "poetry run python -m pytest");
        check(&[("pyproject.toml", "[tool.poetry]")], "", "poetry run python -m pytest");
    }

    #[test]
    fn unittest_is_for_projects_that_have_nothing_else() {
        let case = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass";
        let folder = ("tests", "data\ntest_a.py");
        let test = ("tests/test_a.py", case);
        check(&[(".", "a.py\ntest_a.py"), ("test_a.py", case)], "", "python3 -m unittest -b");
        check(&[folder, test, ("tests/__init__.py", "")], "", "python3 -m unittest -b");
        check(&[folder, test], "", "python3 -m unittest discover -b -s tests");
        check(&[folder, test, ("requirements-dev.txt", "pytest")], "", "python3 -m pytest");
        check(&[folder, ("tests/test_a.py", "def test_a(): pass")], "", "python3 -m pytest");
        let readme = ("README.md", "Run `python -m unittest`.");
        check(&[("setup.py", ""), readme], "", "python3 -m unittest -b");
    }
}
