//! The command that runs one failed test again.

use super::{
    filter::enter_script,
    invocation::{Invocation, Runner},
    maven, node,
    tally::Selector,
};

/// A command that runs one test: `command` narrowed if possible, or else the runner's usual one.
pub(crate) fn rerun(command: &str, selector: &Selector) -> Option<String> {
    let (usual, program) = match selector.runner {
        Runner::Cargo | Runner::Doctest => ("cargo test", Runner::Cargo),
        Runner::Nextest => ("cargo nextest run", Runner::Nextest),
        Runner::Pytest => ("pytest", Runner::Pytest),
        Runner::Unittest => ("python3 -m unittest", Runner::Unittest),
        Runner::Node => ("node --test", Runner::Node),
        // Only the command can say where the build is, so there is no usual one.
        Runner::Ctest => ("", Runner::Ctest),
        Runner::Jest => ("npx jest", Runner::Jest),
        Runner::Vitest => ("npx vitest run", Runner::Vitest),
        Runner::Go => ("go test ./...", Runner::Go),
        Runner::Maven => ("mvn test", Runner::Maven),
        Runner::Gradle => ("gradle test", Runner::Gradle),
        Runner::Mocha | Runner::Script => return None,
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
        Runner::Unittest => {
            invocation.remove_option("-k");
            // Names are then relative to where discovery starts, and cannot be imported.
            if invocation.has("discover") {
                invocation.add("-k");
            } else {
                invocation.remove_paths(&|_| None);
            }
        }
        Runner::Node => {
            invocation.remove_option(node::NAME_OPTION);
            invocation.remove_paths(&|_| None);
        }
        Runner::Ctest => {
            invocation.remove_option("-R");
            if !invocation.has("--output-on-failure") {
                invocation.add("--output-on-failure");
            }
        }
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
            if invocation.runner != Some(Runner::Script) {
                invocation.remove_paths(&|_| None);
            }
            enter_script(&mut invocation);
        }
    }
    for argument in selector.arguments.iter() {
        invocation.add(argument);
    }
    Some(invocation.render())
}
