//! Reading and editing Jupyter notebooks.

use haft::{
    Call,
    ErrorKind::*,
    policy::{Answer, Ask, Mode},
};
use serde::Serialize;
use serde_json::{Value, json, ser::PrettyFormatter};

use crate::fixture::{Expect, Folder, assert_has, assert_outcomes, failed};

const PATH: &str = "n.ipynb";

/// What `read` shows of [`sample`].
const SHOWN: &str = "\
# %% Cell 1 (markdown)
# Sales

# %% Cell 2 (code)
total = 6 * 7
print(\"total\", total)

# %% Output
total 42

# %% Cell 3 (code)
plot(total)

# %% Output
[image/png, 300 B: <Figure>]

";

pub fn markdown(source: &str) -> Value {
    let lines: Vec<_> = source.split_inclusive('\n').collect();
    json!({"cell_type": "markdown", "id": "", "metadata": {}, "source": lines})
}

pub fn code(source: &str, outputs: Value) -> Value {
    let lines: Vec<_> = source.split_inclusive('\n').collect();
    json!({
        "cell_type": "code", "execution_count": 1, "id": "", "metadata": {}, "outputs": outputs,
        "source": lines,
    })
}

pub fn stream(text: &str) -> Value {
    json!({"name": "stdout", "output_type": "stream", "text": [text]})
}

fn display(data: Value) -> Value {
    json!({"data": data, "metadata": {}, "output_type": "display_data"})
}

pub fn notebook(mut cells: Vec<Value>) -> Value {
    for (index, cell) in cells.iter_mut().enumerate() {
        cell["id"] = format!("c{}", index + 1).into();
    }
    let metadata = json!({"kernelspec": {"display_name": "Python 3", "name": "python3"}});
    json!({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5})
}

/// As Jupyter saves it.
pub fn saved(notebook: &Value) -> String {
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(b" ");
    notebook.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter)).unwrap();
    String::from_utf8(bytes).unwrap() + "\n"
}

fn base64() -> String {
    "iVBORw0K".repeat(50)
}

fn sample() -> Value {
    notebook(vec![
        markdown("# Sales"),
        code("total = 6 * 7\nprint(\"total\", total)", json!([stream("total 42\n")])),
        code(
            "plot(total)",
            json!([display(json!({"image/png": base64(), "text/plain": "<Figure>"}))]),
        ),
    ])
}

fn holding(notebook: &Value) -> Folder {
    Folder::with(&[(PATH, &saved(notebook))])
}

fn parsed(folder: &Folder) -> Value {
    serde_json::from_str(&folder.text(PATH)).unwrap()
}

/// The ids of the cells, with `new` for one that the test did not give.
fn ids(folder: &Folder) -> String {
    let notebook = parsed(folder);
    let ids = notebook["cells"].as_array().unwrap().iter().map(|cell| cell["id"].as_str().unwrap());
    ids.map(|id| if id.len() == 8 { "new" } else { id }).collect::<Vec<_>>().join(" ")
}

fn swap(old: &str, new: &str) -> Value {
    json!({"path": PATH, "old": old, "new": new})
}

fn all(old: &str, new: &str) -> Value {
    json!({"path": PATH, "old": old, "new": new, "all": true})
}

fn pattern(old: &str, new: &str) -> Value {
    json!({"path": PATH, "old": old, "new": new, "all": true, "regex": true})
}

fn blocks(pairs: &[(&str, &str)]) -> Value {
    let block = |(old, new): &(_, _)| {
        format!("{PATH}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n")
    };
    json!({"edits": pairs.iter().map(block).collect::<String>()})
}

async fn read(folder: &Folder) -> String {
    folder.runtime().ok("read", json!({"path": PATH})).await
}

async fn shown_for(outputs: Value) -> String {
    let text = read(&holding(&notebook(vec![code("x", outputs)]))).await;
    let (_, output) = text.split_once("# %% Output\n").unwrap();
    output.rsplit_once("\n\n").unwrap().0.trim_end().to_owned()
}

#[test]
async fn shows_every_cell_however_the_file_was_saved() {
    let mut strings = sample();
    strings["cells"][1]["source"] = "total = 6 * 7\nprint(\"total\", total)".into();
    let usual = saved(&sample());
    for file in [
        format!("\u{feff}{}", usual.replace('\n', "\r\n")),
        usual.replace("\"metadata\": {}", "\"metadata\": {\"a\": [NaN, -Infinity, \"\\ud83d\"]}"),
        strings.to_string(),
        usual,
    ] {
        let text = read(&Folder::with(&[(PATH, &file)])).await;
        assert!(text.starts_with(SHOWN), "{text}");
        assert_has(text, "starts a new cell");
    }
}

#[test]
async fn forty_plots_fit_in_a_few_kilobytes() {
    let plot = json!([display(json!({"image/png": base64().repeat(50)}))]);
    let cells = (1..=40).map(|n| code(&format!("plot({n})"), plot.clone())).collect();
    let text = read(&holding(&notebook(cells))).await;
    assert_has(&text, "# %% Cell 40 (code)\nplot(40)\n");
    assert_eq!(text.matches("[image/png, ").count(), 40);
    assert!(text.len() < 4000, "{}", text.len());
}

#[test]
async fn the_outline_has_the_headings_of_markdown_cells_and_no_comments() {
    let long = format!("# Load it all\n{}", "step()\n".repeat(3000));
    let cells = vec![markdown("# Data\n```"), code(&long, json!([])), markdown("# Results")];
    let shown = read(&holding(&notebook(cells))).await;
    assert_has(shown, "[Outline: Data (line 2); Results (line 3010).]");
}

#[test]
async fn shows_outputs_as_a_reader_would_see_them() {
    let table = "<style>td {}</style><table><tr><th></th><th>a</th><th>b</th></tr>\
                 <tr><th>0</th><td></td><td>2</td></tr></table>";
    let error = |traceback: &[&str]| json!({"output_type": "error", "ename": "KeyError", "evalue": "'k'", "traceback": traceback});
    for (outputs, expected) in [
        (json!([stream("a\r\n 0%"), stream("\r50%\r"), stream("100%\r\x1b[K\nb")]), "a\n100%\nb"),
        (json!([error(&["\x1b[31mline 1\x1b[0m", "KeyError: 'k'"])]), "line 1\nKeyError: 'k'"),
        (json!([error(&[])]), "KeyError: 'k'"),
        (
            json!([display(json!({"text/html": table, "text/plain": "wrapped"}))]),
            "|  | a | b |\n| --- | --- | --- |\n| 0 |  | 2 |",
        ),
        (json!([display(json!({"text/markdown": "*a*", "text/plain": "<Markdown>"}))]), "*a*"),
        (json!([display(json!({"application/json": {"a": [1]}}))]), "{\"a\": [1]}"),
        (json!([display(json!({"image/svg+xml": "<svg/>"}))]), "[image/svg+xml, 8 B]"),
    ] {
        assert_eq!(shown_for(outputs).await, expected);
    }
    let address = format!("data:image/png;base64,{}", base64());
    assert!(!shown_for(json!([stream(&address)])).await.contains("iVBOR"));
}

#[test]
async fn a_cut_output_says_how_to_get_the_rest() {
    let log: String = (1..=5000).map(|n| format!("step {n}\n")).collect();
    let folder = holding(&notebook(vec![markdown(""), code("x", json!([stream(&log)]))]));
    let text = read(&folder).await;
    assert_has(&text, "step 70\n[");
    assert_has(&text, "path=$.cells[1].outputs[0]]\nstep 4971\n");

    let many: Vec<_> = (0..100).map(|n| display(json!({"text/plain": n.to_string()}))).collect();
    let cut = "24\n[50 outputs left out: use json with path=$.cells[0].outputs[25:75]]\n75";
    assert_has(shown_for(many.into()).await, cut);
}

#[test]
async fn grep_tells_of_a_match_that_read_does_not_show() {
    let log: String = (1..=300).map(|n| format!("epoch {n}\n")).collect();
    let mut cell = code("train()", json!([stream(&log)]));
    cell["metadata"] = json!({"tags": ["slow"]});
    let folder = holding(&notebook(vec![cell]));
    let runtime = folder.runtime();
    for (pattern, path) in [("epoch 150", PATH), ("^epoch 150$", "."), ("slow", ".")] {
        let found = runtime.ok("grep", json!({"pattern": pattern, "path": path})).await;
        assert_has(found, "in the middle of a long output, in `n.ipynb`");
    }
    assert_eq!(runtime.ok("grep", json!("epoch 301")).await, "No matches.");
}

#[test]
async fn a_cell_that_is_written_afresh_keeps_outputs_only_if_it_is_like_the_old_one() {
    let folder = holding(&sample());
    let content = "# %% Cell 1 (code)\nplot(total, 2)\n\n# %% Cell 2 (code)\nimport numpy\n";
    folder.runtime().ok("write", json!({"path": PATH, "content": content})).await;
    assert_eq!(ids(&folder), "c3 new");
}

#[test]
async fn deleting_a_cell_leaves_the_one_before_it_alone() {
    let folder = holding(&notebook(vec![markdown(""), markdown("b"), markdown("c")]));
    folder.runtime().ok("edit", swap("# %% Cell 2 (markdown)\nb", "")).await;
    assert_eq!(parsed(&folder)["cells"][0]["source"], json!([]));
}

#[test]
async fn a_damaged_notebook_is_plain_text_until_it_is_mended() {
    let conflict = "<<<<<<< HEAD\n \"nbformat\": 4,\n=======\n \"nbformat\": 4,\n>>>>>>> other\n";
    let folder =
        Folder::with(&[(PATH, &saved(&sample()).replace(" \"nbformat\": 4,\n", conflict))]);
    assert_has(read(&folder).await, "merge conflict at line");
    folder.runtime().ok("edit", swap(conflict, " \"nbformat\": 4,\n")).await;
    assert!(read(&folder).await.starts_with(SHOWN));

    folder.put(PATH, r#"{"nbformat": 3, "worksheets": []}"#);
    assert_has(read(&folder).await, "format 3");
}

#[test]
async fn every_way_to_edit_changes_only_the_source() {
    let hunk = "@@\n # %% Cell 2 (code)\n-total = 6 * 7\n+total = 6 * 8\n";
    let before = format!("\u{feff}{}", saved(&sample()).replace('\n', "\r\n"));
    for (tool, arguments) in [
        ("edit", swap("6 * 7", "6 * 8")),
        ("edit", swap("total = 6 * 7  \n", "total = 6 * 8\n")),
        ("edit", all("7", "8")),
        ("edit", pattern(r"\d$", "8")),
        ("edit", json!({"path": PATH, "start_line": 5, "end_line": 5, "new": "total = 6 * 8"})),
        ("patch", blocks(&[("total = 6 * 7\n", "x\n"), ("x\n", "total = 6 * 8\n")])),
        ("patch", json!({"edits": format!("--- {PATH}\n+++ {PATH}\n{hunk}")})),
        ("write", json!({"path": PATH, "content": SHOWN.replace("* 7", "* 8")})),
    ] {
        let folder = Folder::with(&[(PATH, &before)]);
        let runtime = folder.journaled().build().unwrap();
        let result = runtime.ok(tool, arguments).await;
        assert_has(&result, "\n-total = 6 * 7\n+total = 6 * 8\n");
        assert_has(&result, "The outputs of cell 2 are stale");
        assert_eq!(folder.text(PATH), before.replace("6 * 7", "6 * 8"));
        runtime.ok("undo", json!({})).await;
        assert_eq!(folder.text(PATH), before);
    }
}

#[test]
async fn text_in_outputs_and_headers_is_passed_over() {
    let before = notebook(vec![code("code = 1", json!([stream("code = 1\n")]))]);
    for (arguments, source) in [
        (swap("code = 1", "x"), "x"),
        (swap("1", "2"), "code = 2"),
        (all("code", "x"), "x = 1"),
        (pattern("^", "# "), "# code = 1"),
        (pattern(r"(?s)=.*", "+= 2"), "code += 2"),
    ] {
        let folder = holding(&before);
        folder.runtime().ok("edit", arguments).await;
        let after = notebook(vec![code(source, json!([stream("code = 1\n")]))]);
        assert_eq!(folder.text(PATH), saved(&after));
    }
}

#[test]
async fn refuses_what_would_harm_the_notebook() {
    let write = |content: &str| json!({"path": PATH, "content": content});
    let folder = holding(&sample());
    for (tool, arguments, reason) in [
        ("edit", swap("total 42", "total 43"), "Outputs cannot be edited"),
        ("edit", all("BOR", "x"), "Outputs cannot be edited"),
        ("edit", swap("# %% Output\ntotal 42\n", ""), "cannot be edited or removed"),
        (
            "edit",
            json!({"path": PATH, "start_line": 9, "end_line": 9, "new": "x"}),
            "cannot be edited",
        ),
        ("edit", swap("# %% Cell 1 (markdown)\n", ""), "must begin with a cell's header"),
        ("edit", swap("\n\n# %% Cell 2", "# %% Cell 2"), "on a line of its own"),
        ("edit", swap("# %% Cell 2 (code)", "# %% Cell 2 (python)"), "is not a header"),
        ("edit", swap("\"nbformat\": 4,", "\"nbformat\": 4"), "would break its JSON"),
        ("edit", swap("\"id\": \"c2\"", "\"id\": \"c1\""), "the `id` of another"),
        (
            "edit",
            swap("\"cell_type\": \"markdown\"", "\"cell_type\": \"code\""),
            "no `execution_count`",
        ),
        ("write", write("# Sales\n"), "this is a notebook"),
        ("write", write("{\"cells\": ["), "would break its JSON"),
        ("write", write(&SHOWN.replace("42", "43")), "cannot be edited"),
        ("write", json!({"path": PATH, "content": "x", "append": true}), "this is a notebook"),
    ] {
        folder.runtime().fails(InvalidArguments, tool, arguments).await.because(reason);
        assert_eq!(folder.text(PATH), saved(&sample()));
    }
    let miss = folder.runtime().fails(NotFound, "edit", swap("total = 6 * 9", "x")).await;
    miss.because("5\ttotal = 6 * 7");
}

#[test]
async fn cells_are_added_and_deleted_by_their_headers() {
    let second = "# %% Cell 2 (code)\ntotal = 6 * 7\nprint(\"total\", total)\n\n";
    let header = "# %% Cell 2 (code)\n";
    for (old, new, expected, note) in [
        (header, "# %% Cell (raw)\nx\n\n# %% Cell 2 (code)\n", "c1 new c2 c3", "Added cell 2."),
        (header, "# %% Cell 2 (code)\nx\n\n# %% Cell 3 (code)\n", "c1 new c2 c3", "new numbers"),
        ("plot(total)", "plot(total)\n\n# %% Cell (code)\nx", "c1 c2 c3 new", "Added cell 4."),
        ("total 42\n", "total 42\n\n# %% Cell (code)\nx\n", "c1 c2 new c3", "Added cell 3."),
        (second, "", "c1 c3", "Deleted what was cell 2."),
        (&format!("{second}# %% Output\ntotal 42\n\n"), "", "c1 c3", "Deleted what was cell 2."),
    ] {
        let folder = holding(&sample());
        let result = folder.runtime().ok("edit", swap(old, new)).await;
        assert_has(&result, note);
        assert!(!result.contains("iVBOR") && !result.contains("stale"), "{result}");
        assert_eq!(ids(&folder), expected);
        let after = parsed(&folder);
        assert_eq!(folder.text(PATH), saved(&after));
        for cell in after["cells"].as_array().unwrap() {
            let is_old = sample()["cells"].as_array().unwrap().contains(cell);
            assert!(is_old || cell["source"] == json!(["x"]), "{cell}");
        }
    }
}

#[test]
async fn a_cell_changes_its_type_with_its_header() {
    let folder = holding(&sample());
    let retype = [
        ("# %% Cell 1 (markdown)\n", "# %% Cell 1 (code)\n"),
        ("# %% Cell 3 (code)\n", "# %% Cell 3 (markdown)\n"),
    ];
    assert_has(
        folder.runtime().ok("patch", blocks(&retype)).await,
        "Removed the outputs of cell 3",
    );
    let mut first = code("# Sales", json!([]));
    first["execution_count"] = Value::Null;
    let expected = notebook(vec![first, sample()["cells"][1].clone(), markdown("plot(total)")]);
    assert_eq!(folder.text(PATH), saved(&expected));
}

#[test]
async fn a_header_means_the_cell_that_the_model_saw() {
    let insert = ("# Sales\n", "# Sales\n\n# %% Cell (code)\nx\n");
    let retype = ("# %% Cell 2 (code)\n", "# %% Cell 2 (raw)\n");
    let folder = holding(&sample());
    folder.runtime().ok("patch", blocks(&[insert, retype])).await;
    assert_has(read(&folder).await, "(code)\nx\n\n# %% Cell 3 (raw)\ntotal");

    let folder = holding(&sample());
    let calls = [insert, retype].map(|(old, new)| Call::new("edit", swap(old, new)));
    assert_outcomes(&folder.runtime().batch(calls).await, &[None, Some((Conflict, "has moved"))]);
}

#[test]
async fn a_source_that_looks_like_a_header_stays_source() {
    let folder = holding(&notebook(vec![markdown("a\n# %% Cell 2 (code)\nb")]));
    assert!(read(&folder).await.starts_with("# %%% Cell 1 (markdown)\na\n# %% Cell 2 (code)\n"));
    folder.runtime().ok("edit", swap("b", "c")).await;
    assert_eq!(parsed(&folder), notebook(vec![markdown("a\n# %% Cell 2 (code)\nc")]));
}

#[test]
async fn images_in_a_source_are_hidden_and_survive_an_edit() {
    let mut cell = markdown(&format!("![old](data:image/png;base64,{})", base64()));
    cell["attachments"] = json!({"a.png": {"image/png": base64()}});
    let before = saved(&notebook(vec![cell]));
    let folder = Folder::with(&[(PATH, &before)]);
    let text = read(&folder).await;
    assert_has(&text, "# %% Attachments\n[image/png, 300 B: attachment:a.png]");
    assert!(!text.contains("iVBOR"));
    let runtime = folder.runtime();
    runtime.fails(InvalidArguments, "edit", swap("])", "0])")).await.because("stands for an image");
    let line = text.lines().nth(1).unwrap();
    runtime.ok("edit", swap(line, &line.replace("old", "new"))).await;
    assert_eq!(folder.text(PATH), before.replace("[old]", "[new]"));
}

#[test]
async fn what_is_in_no_cell_is_edited_as_json() {
    let before = saved(&sample());
    for (old, new) in [
        ("Python 3", "Python 3.14"),
        ("\"print(\\\"total\\\", total)\"", "\"print(total)\""),
        ("\"total 42\\n\"", "\"\""),
    ] {
        let folder = Folder::with(&[(PATH, &before)]);
        assert_has(folder.runtime().ok("edit", swap(old, new)).await, "JSON was edited");
        assert_eq!(folder.text(PATH), before.replace(old, new));
    }
    let folder = Folder::with(&[(PATH, &before)]);
    let mixed =
        [("# Sales\n", "# Costs\n"), ("   \"name\": \"python3\"\n", "   \"name\": \"ir\"\n")];
    folder.runtime().ok("patch", blocks(&mixed)).await;
    assert_eq!(folder.text(PATH), before.replace("Sales", "Costs").replace("python3", "ir"));
}

#[test]
async fn write_takes_cells_and_keeps_their_outputs() {
    let folder = holding(&sample());
    let runtime = folder.runtime();
    let content = "# %% Cell 1 (code)\nimport os\n\n# %% Cell 2 (markdown)\n# Sales\n\n\
                   # %% Cell 3 (code)\ntotal = 1\n\n# %% Cell 4 (code)\nplot(total)\n";
    runtime.ok("write", json!({"path": PATH, "content": content})).await;
    runtime
        .ok("write", json!({"path": PATH, "content": "# %% Cell (raw)\nend", "append": true}))
        .await;
    assert_eq!(ids(&folder), "new c1 c2 c3 new");
    assert_eq!(parsed(&folder)["cells"][3], sample()["cells"][2]);

    runtime.ok("delete", json!({"path": PATH})).await;
    runtime.ok("write", json!({"path": PATH, "content": content})).await;
    assert!(read(&folder).await.starts_with(content));
    runtime.ok("write", json!({"path": PATH, "content": saved(&sample())})).await;
    assert_eq!(folder.text(PATH), saved(&sample()));
}

#[test]
async fn json_can_be_written_in_parts() {
    let folder = Folder::new();
    let whole = saved(&sample());
    for part in [&whole[..100], &whole[100..]] {
        folder.runtime().ok("write", json!({"path": PATH, "content": part, "append": true})).await;
    }
    assert_eq!(folder.text(PATH), whole);
}

#[test]
async fn a_reviewer_sees_the_cells_unless_they_would_hide_something() {
    let folder = Folder::with(&[(PATH, &sample().to_string())]);
    let echo = |ask: Ask| async move { Answer::refuse(ask.preview()) };
    let runtime = folder.builder().mode(Mode::Ask).approver(echo).build().unwrap();
    let hidden = format!("run('data:;base64,{}')", "c2VjcmV0".repeat(5));
    for (new, expected) in [("bar(total)", "-plot(total)\n+bar(total)\n"), (&hidden, &hidden)] {
        let outcome = runtime.call(Call::new("edit", swap("plot(total)", new))).await;
        failed(Denied, &outcome).because(expected);
    }
}
