//! Runs the tests of this suite and of the binary's, in place of libtest.
//!
//! libtest decides at compile time which tests are ignored, so one that finds no sandbox could only
//! pass or fail. Here it calls [`skip`]. Every test also gets a deadline, and an async one runs on
//! both of tokio's executors. Tests are collected by the `#[test]` of `haft-test-macros`, which each
//! suite's `main.rs` puts in place of the built-in one.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    env,
    fmt::Display,
    fs, panic,
    path::Path,
    pin::Pin,
    process::ExitCode,
    sync::{
        Mutex,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use tokio::runtime::Builder;

/// Bounds every wait in a test. It is there to end a hang, and so is far more than any test needs
/// on a busy machine.
const DEADLINE: Duration = Duration::from_secs(180);

/// For one wait that should be short. It ends before the deadline, so that the test can say what it
/// was waiting for, and end the processes that it started.
pub const TIMEOUT: Duration = Duration::from_secs(60);

/// Fixed, so that tasks interleave on a machine with one core too.
const WORKER_THREADS: usize = 4;

/// Every panic so far, on any thread. Many tests panic on purpose, so these are shown only with a
/// failure.
static PANICS: Mutex<Vec<Panic>> = Mutex::new(Vec::new());

struct Panic {
    /// The thread, the place and the message.
    summary: String,
    backtrace: Backtrace,
}

/// What `#[test]` registers.
pub struct Test {
    /// Starts with the name of the crate.
    pub path: &'static str,
    /// The reason in `#[ignore = "..."]`.
    pub ignore: Option<&'static str>,
    pub body: Body,
}

inventory::collect!(Test);

pub enum Body {
    Sync(fn()),
    BothExecutors(AsyncFn),
    CurrentThread(AsyncFn),
    /// Wants a paused clock, which only the current-thread executor has.
    Paused(AsyncFn),
}

type AsyncFn = fn() -> Pin<Box<dyn Future<Output = ()>>>;

/// What [`skip`] unwinds with.
struct Skipped(String);

/// Ends the test, which is reported as ignored for this reason.
///
/// It unwinds, so call it from the test's own thread, and before `proptest!` and not inside it.
pub fn skip(reason: impl Display) -> ! {
    panic::resume_unwind(Box::new(Skipped(reason.to_string())))
}

/// Skips a test for want of a complete sandbox, or fails it if `HAFT_TEST_SANDBOX` is set.
#[track_caller]
pub fn no_sandbox(reason: impl Display) -> ! {
    let reason = format!("the sandbox is incomplete: {reason}");
    assert!(env::var_os("HAFT_TEST_SANDBOX").is_none(), "{reason}");
    skip(reason)
}

/// Skips the test unless `program` is on the `PATH`.
pub fn require_program(program: &str) {
    let path = env::var_os("PATH").unwrap_or_default();
    if !env::split_paths(&path).any(|folder| folder.join(program).is_file()) {
        skip(format!("needs {program}"));
    }
}

pub fn main() -> ExitCode {
    let arguments = Arguments::from_args();
    if !arguments.nocapture {
        panic::set_hook(Box::new(record_panic));
    }
    let wants_ignored = arguments.ignored || arguments.include_ignored;
    let mut trials = Vec::new();
    for test in inventory::iter::<Test> {
        let (_crate, name) = test.path.split_once("::").unwrap();
        trials.push(match test.ignore {
            // A trial with the ignored flag would be reported without its reason.
            Some(reason) if !wants_ignored => {
                Trial::ignorable_test(name, move || Ok(Completion::ignored_with(reason)))
            }
            _ => Trial::ignorable_test(name, move || run(name, &test.body))
                .with_ignored_flag(test.ignore.is_some()),
        });
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn run(name: &str, body: &Body) -> Result<Completion, Failed> {
    let mut current_thread = Builder::new_current_thread();
    match *body {
        Body::Sync(test) => supervise(name.to_owned(), test),
        Body::CurrentThread(test) => {
            supervise(name.to_owned(), move || block_on(current_thread, test))
        }
        Body::Paused(test) => {
            current_thread.start_paused(true);
            supervise(name.to_owned(), move || block_on(current_thread, test))
        }
        Body::BothExecutors(test) => {
            let label = format!("{name} (current-thread)");
            let first = supervise(label, move || block_on(current_thread, test))?;
            if let Completion::Ignored { .. } = first {
                return Ok(first);
            }
            let mut multi_thread = Builder::new_multi_thread();
            multi_thread.worker_threads(WORKER_THREADS);
            supervise(format!("{name} (multi-threaded)"), move || block_on(multi_thread, test))
        }
    }
}

fn block_on(mut executor: Builder, test: AsyncFn) {
    executor.enable_all().build().unwrap().block_on(test());
}

/// Runs `test` on a thread named `label`, which is abandoned if it outlasts the deadline.
fn supervise(label: String, test: impl FnOnce() + Send + 'static) -> Result<Completion, Failed> {
    let earlier_panics = PANICS.lock().unwrap().len();
    let failure = |what: &str| format!("{label} {what}{}", panics_since(earlier_panics)).into();

    // Nothing is sent. The channel closes when the test returns or unwinds.
    let (running, ended) = mpsc::channel::<()>();
    let thread = thread::Builder::new().name(label.clone()).spawn(move || {
        let _running = running;
        test();
    })?;
    if ended.recv_timeout(DEADLINE) == Err(RecvTimeoutError::Timeout) {
        return Err(failure(&format!("was still running after {DEADLINE:?}")));
    }
    let Err(payload) = thread.join() else { return Ok(Completion::Completed) };
    match payload.downcast::<Skipped>() {
        Ok(skipped) => Ok(Completion::ignored_with(skipped.0)),
        Err(_) => Err(failure("failed")),
    }
}

fn record_panic(info: &panic::PanicHookInfo<'_>) {
    let summary = format!("thread '{}' {info}", thread::current().name().unwrap_or("<unnamed>"));
    let backtrace = Backtrace::capture();
    PANICS.lock().unwrap().push(Panic { summary, backtrace });
}

/// These can include panics of another test that ran at the same time.
fn panics_since(first: usize) -> String {
    let mut report = String::new();
    for panic in &PANICS.lock().unwrap()[first..] {
        report += &format!("\n\n{}", panic.summary);
        if panic.backtrace.status() == BacktraceStatus::Captured {
            report += &format!("\n{}", panic.backtrace);
        }
    }
    report
}

/// Attributes such as tokio's name the built-in `#[test]` by its full path, and without libtest the
/// compiler drops their functions in silence.
#[test]
fn no_test_has_an_attribute_that_would_drop_it() {
    let suite = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite");
    if let Err(error) = fs::read_dir(&suite) {
        skip(format!("cannot read {}: {error}", suite.display()));
    }
    let mut pending = vec![suite];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            for line in fs::read_to_string(&path).unwrap().lines().map(str::trim) {
                let attribute = line.strip_prefix("#[").unwrap_or_default();
                let name = attribute.split(['(', ']']).next().unwrap();
                assert!(!name.ends_with("::test"), "{}: write #[test], not {line}", path.display());
            }
        }
    }
}
