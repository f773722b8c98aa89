//! `[[pipeline]]` in `haft.toml`.

use haft::{Call, Config, ErrorKind::*, Runtime, SharedTool, policy::Mode, tools};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{
    dialect_streams::seeded,
    fixture::{Expect, Folder, assert_has},
    http_server::{Reply, Server},
    pipelines::echo,
    properties::jumble,
};

/// A runtime with the pipeline `p`, whose other keys are `keys`.
fn load(folder: &Folder, keys: &str) -> haft::Result<Runtime> {
    let file = folder.beside("haft.toml");
    std::fs::write(&file, format!("\n[[pipeline]]\nname = 'p'\ndescription = 'P.'\n{keys}"))
        .unwrap();
    let tools: [SharedTool; 3] = [echo(), tools::bash(), tools::fetch()];
    Config::load(file, &folder.root)?
        .apply(folder.builder().tools(tools))
        .mode(Mode::Unrestricted)
        .build()
}

fn one_step(tool: &str, arguments: &str) -> String {
    format!("[[pipeline.steps]]\ntool = '{tool}'\narguments = {arguments}")
}

#[test]
async fn a_template_reaches_the_input_and_every_earlier_step() {
    let keys = r#"
        schema = { properties = { rows = { type = "array" }, note = { type = "string" } } }
        continue_on_error = true
        steps = [
            { tool = "echo", id = "first", arguments = { any = "{{ input.rows | value }}", text = "{{ input.note }}" } },
            { tool = "read", arguments = "{{ data.any[1].file | trim }}" },
            { tool = "echo", arguments = { n = "{{ steps.first.data.any.0 }}", text = "{{{{ok}}={{ ok }}" } },
        ]
        output = { last = "{{ data | value }}", first = "{{ steps.first.data }}", quoted = "{{ text | json }}" }
    "#;
    let runtime = load(&Folder::new(), keys).unwrap();
    let outcome = runtime.call(Call::new("p", json!({"rows": [7, {"file": " gone "}]}))).await;
    let expected = json!({
        "last": {"n": 7, "text": "{{ok}}=false"},
        "first": r#"{"any":[7,{"file":" gone "}]}"#,
        "quoted": r#""{{ok}}=false""#,
    });
    assert_eq!(outcome.data(), Some(&expected), "{}", outcome.text());

    let message = runtime.fails(NotFound, "p", json!({"rows": []})).await;
    assert_has(
        message,
        "Step 2 of 3 (read): `{{ data.any[1].file | trim }}`: the step's data has nothing",
    );
}

#[test]
async fn a_value_is_one_part_of_a_url() {
    let folder = Folder::new();
    let server = Server::always(Reply::ok("text/plain", "found"));
    let url = server.url("/a/{{ input | url }}?q={{ input | url }}");
    let runtime = load(&folder, &one_step("fetch", &format!("{url:?}"))).unwrap();
    assert_has(runtime.ok("p", json!({"input": "../é?x=1&y#z"})).await, "found");
    let part = "..%2F%C3%A9%3Fx%3D1%26y%23z";
    assert_eq!(server.last().target, format!("/a/{part}?q={part}"));
    assert_has(
        runtime.fails(InvalidArguments, "p", json!({"input": ".."})).await,
        "part of a path",
    );
}

#[test]
fn a_mistake_is_found_when_the_file_is_loaded() {
    let folder = Folder::new();
    let bash = |command: &str| one_step("bash", &format!("{{ cmd = {command:?} }}"));
    let quoted = [
        r#"echo "%""#,
        "echo '%'",
        r"echo \%",
        "echo `echo %`",
        "cat <<E\n%\nE",
        "# %",
        "echo $((%))",
        r#"echo "$(echo "%")""#,
        "a[%]=1",
        "echo >& %",
    ];
    let quoted =
        quoted.map(|line| (bash(&line.replace('%', "{{ input | shell }}")), "adds its own quotes"));
    let cases = [
        (bash("echo {{ input }}"), "step 1: `{{ input }}`: in a command, end it with `| shell`"),
        (bash("echo {{ input | shell | trim }}"), "only `trim` and `json`"),
        (one_step("fetch", "'http://{{ input }}/'"), "in a URL, end it with `| url`"),
        (one_step("echo", "'{{ text }}'"), "no step comes before the first"),
        (one_step("echo", "'{{ inptu }}'"), "Did you mean `input`?"),
        (one_step("echo", "'{{ input | shel }}'"), "Did you mean `shell`?"),
        (one_step("echo", "'{{ steps.echo.text }}'"), "Unknown earlier step `echo`"),
        (one_step("echo", "'{{ input'"), "no closing"),
        (one_step("echo", "'{{ input | value }}'"), "name the argument"),
        (one_step("echo", "{ any = 'a {{ input | value }}' }"), "can hold nothing else"),
        (
            format!(
                "schema = {{ properties = {{ path = {{}} }} }}\n{}",
                one_step("echo", "'{{ input.pth }}'")
            ),
            "Did you mean `path`?",
        ),
        ("steps = [{ tool = 'ls', argumnets = '' }]".to_owned(), "Did you mean `arguments`?"),
    ];
    for (keys, message) in cases.into_iter().chain(quoted) {
        let error = load(&folder, &keys).expect_err(&keys);
        assert_has(error.message(), message);
        assert_has(error.message(), "haft.toml, line ");
    }
    assert_has(load(&folder, "steps = [{ tool = 'p' }]").unwrap_err().message(), "p → p");
}

/// Calls `p` with each text from `texts`, and expects `expected` of its data.
fn check(keys: &str, cases: u32, expected: impl Fn(&Value, &str) -> bool) {
    let folder = Folder::new();
    let runtime = load(&folder, keys).unwrap();
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let texts = jumble("'|\"|\\|$|(|)|`|;|&|\n| |{{|}}|input|{|}|:|,|n|echo|*|#|é|[|]|-", 12);
    proptest!(seeded(cases), |(text in texts)| {
        let outcome = executor.block_on(runtime.call(Call::new("p", json!({"input": text}))));
        prop_assert!(outcome.data().is_some_and(|data| expected(data, &text)), "{outcome:?}");
    });
}

#[test]
fn no_text_breaks_out_of_its_argument() {
    let table = one_step("echo", "{ text = '<{{ input }}>', any = ['{{ input }}'] }");
    check(&table, 200, |data, text| *data == json!({"text": format!("<{text}>"), "any": [text]}));
    check(&one_step("echo", "'{{ input }}'"), 200, |data, text| *data == json!({"text": text}));
}

#[test]
fn no_text_breaks_out_of_its_word_in_a_command() {
    let command = r#"'''printf "<%s>" {{ input | shell }} x{{ input | shell }}'''"#;
    check(&one_step("bash", command), 40, |data, text| {
        data["output"].as_str().map(str::trim_end) == Some(&format!("<{text}><x{text}>"))
    });
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_template_loads_or_says_what_is_wrong(
        template in jumble("{{|}}|{|}| |input|data|steps|.|[|]|0|é|\\|\"|shell|value", 10),
    ) {
        let template = template.replace("shell", "|shell").replace("value", "|value");
        let loaded = load(&Folder::new(), &one_step("bash", &format!("'{template}'")));
        prop_assert!(loaded.err().is_none_or(|error| error.message().contains("step 1: ")));
    }
}
