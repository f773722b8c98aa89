//! Choosing the command that builds or tests a project, from its files.
//!
//! A language's own manifest comes before a Makefile, which in such a project mostly wraps it,
//! and `package.json` comes last of the manifests, since many projects have one only for assets.

/// Gives the text of a file, an empty string for a folder or a binary, or `None`.
type Read<'a> = &'a dyn Fn(&str) -> Option<String>;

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
        return None;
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
    } else if configures_pytest(read) {
        pytest(read)
    } else if script(read, "test").is_some_and(|script| !script.contains("no test specified")) {
        format!("{} test", package_manager(read))
    } else if let Some(target) = make_target(read) {
        format!("make {target}")
    } else if has("CMakeLists.txt") {
        format!("{CMAKE_BUILD} && ctest --test-dir build --output-on-failure")
    } else if ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"].into_iter().any(has)
        || venv(read).is_some()
    {
        pytest(read)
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
    let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")];
    locks.into_iter().find(|(lock, _)| read(lock).is_some()).map_or("npm", |(_, name)| name)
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

fn configures_pytest(read: Read) -> bool {
    let mentions = |name| read(name).is_some_and(|text| text.contains("pytest"));
    ["pytest.ini", "conftest.py", "tests/conftest.py"].into_iter().any(|it| read(it).is_some())
        || ["pyproject.toml", "setup.cfg", "tox.ini"].into_iter().any(mentions)
}

/// The interpreter is a link out of the project, which `read` may not be allowed to follow.
fn venv(read: Read) -> Option<&'static str> {
    let has = |folder: &str, name: &str| read(&format!("{folder}/{name}")).is_some();
    [".venv", "venv"].into_iter().find(|it| has(it, "pyvenv.cfg") || has(it, "bin/python"))
}

fn pytest(read: Read) -> String {
    match venv(read) {
        Some(folder) => format!("{folder}/bin/python -m pytest"),
        None => "python3 -m pytest".to_owned(),
    }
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
}
