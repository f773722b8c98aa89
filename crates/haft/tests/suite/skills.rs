//! Skills, and `activate_skill`.

use haft::{
    Call,
    ErrorKind::*,
    Runtime,
    policy::{Mode, Rules},
    store::{MemoryStore, Mount},
    tools,
};
use proptest::prelude::*;
use serde_json::json;

use crate::{
    dialect_streams::seeded,
    fixture::{Expect, Folder, assert_has, utf16le},
    properties::jumble,
};

fn skill(name: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}.\n---\n\nDo {name}.\n")
}

/// A runtime whose skills are in memory, at `/skills`.
fn in_memory(files: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Runtime {
    let store = MemoryStore::new();
    for (path, text) in files {
        store.insert(path.as_ref(), text.as_ref());
    }
    let builder = Runtime::builder().mount(Mount::new("/work", MemoryStore::new()));
    builder
        .mount(Mount::new("/skills", store))
        .tools(tools::all())
        .skills("/skills")
        .build()
        .unwrap()
}

/// The lines in which the model is told of the skills.
fn catalog(runtime: &Runtime) -> Vec<&str> {
    let spec = runtime.tools().find(|spec| spec.name() == "activate_skill");
    spec.iter().flat_map(|spec| spec.description().lines().skip(1)).collect()
}

fn problems(runtime: &Runtime) -> String {
    runtime.skill_problems().iter().map(|problem| format!("{problem}\n")).collect()
}

#[test]
async fn activation_gives_the_body_and_paths_that_read_can_open() {
    let runtime = in_memory([
        ("office/pdf/SKILL.md", &*skill("pdf")),
        ("office/pdf/references/forms.md", "Forms."),
        ("office/pdf/examples/SKILL.md", &skill("example")),
        ("office/pdf/secret.pem", ""),
        ("README.md", ""),
    ]);
    assert_eq!((catalog(&runtime), &*problems(&runtime)), (vec!["- pdf: About pdf."], ""));
    let outcome = runtime.call(Call::new("activate_skill", "PDF")).await;
    let files = ["/skills/office/pdf/examples/SKILL.md", "/skills/office/pdf/references/forms.md"];
    assert_eq!(outcome.data().unwrap()["files"], json!(files));
    assert!(outcome.text().ends_with("forms.md\n\nDo pdf.") && !outcome.text().contains("About"));
    assert_eq!(runtime.ok("read", json!(files[1])).await, "Forms.");
    assert_has(
        runtime.fails(NotFound, "activate_skill", json!("../pdf")).await,
        "Choose from: pdf.",
    );
}

#[test]
fn it_is_listed_only_when_there_are_skills() {
    let folder = Folder::new();
    let builder = || Runtime::builder().workspace(&folder.root).tools(tools::all());
    for builder in [builder(), builder().skills("none").include(["activate_skill"])] {
        let runtime = builder.build().unwrap();
        assert!(runtime.tool("activate_skill").is_none() && runtime.skill_problems().is_empty());
    }
    assert_has(
        problems(&builder().skills(folder.beside("typo")).build().unwrap()),
        "typo: no such",
    );
}

#[test]
fn front_matter_is_read_as_people_write_it() {
    for (front, expected) in [
        ("name: a\ndescription: 'It''s: quoted' # why", "- a: It's: quoted"),
        (
            "name: a\ndescription: >-\n  Folded\n  lines.\n\n  --- More.",
            "- a: Folded lines. --- More.",
        ),
        ("description: |\n  Named by\n  its folder.", "- f: Named by its folder."),
        ("name: Two Words\ndescription: Plain\n  and long.", "- f: Plain and long."),
        ("name: a\ndescription: Use when: asked,\n  or: not.", "- a: Use when: asked, or: not."),
        ("name: \"a\"\nargument-hint: [x] [y]\ndescription: `b` first", "- a: `b` first"),
        (
            "metadata:\n  name: no\n  d: &d Shared.\ntools: [a, b]\ndescription: *d\nname: 12",
            "- 12: Shared.",
        ),
        ("{name: a, description: \"\\u00e9\\e[2K\"}", r"- a: é\u{1b}[2K"),
    ] {
        let text = format!("---\n{front}\n---\nBody\n---\nMore");
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            let runtime = in_memory([("f/SKILL.md", text)]);
            assert_eq!(catalog(&runtime), [expected], "{}", problems(&runtime));
        }
    }
}

#[test]
fn a_broken_skill_is_reported_and_the_rest_work() {
    let nested = format!("---\ndescription:\n  {}\n---\n", "[".repeat(10_000));
    for (path, text, problem) in [
        ("b/SKILL.md", "# Title", "begin with `---`"),
        ("b/SKILL.md", "---\nname: b\n", "closing `---`"),
        ("b/SKILL.md", "---\nname: b\ndescription:\n---\n", "needs a `description`"),
        ("b/SKILL.md", "---\nname: b\ndescription: \"open\n---\n", "See line 3"),
        ("b/SKILL.md", &nested, "not YAML"),
        ("b/SKILL.md", &skill("a"), "/skills/a is also named `a`"),
        ("b/skill.md", &skill("b"), "must be spelled SKILL.md"),
    ] {
        let runtime =
            in_memory([("a/SKILL.md", &*skill("a")), (path, text), ("c/SKILL.md", &skill("c"))]);
        assert_eq!(catalog(&runtime), ["- a: About a.", "- c: About c."]);
        assert_has(problems(&runtime), "No skill is loaded from /skills/b: ");
        assert_has(problems(&runtime), problem);
    }
}

#[test]
fn the_catalog_is_bounded() {
    let file = |n: usize| {
        (format!("s{n:03}/SKILL.md"), format!("---\ndescription: {}\n---\n", "é".repeat(n * 9 + 1)))
    };
    let runtime = in_memory((0..300).map(file));
    let lines = catalog(&runtime);
    assert_eq!((lines.len(), lines[0]), (200, "- s000: é"));
    assert!(lines.concat().len() < 10_000);
    assert_has(problems(&runtime), "limit of 200 skills");
    assert_eq!(problems(&in_memory((0..200).map(file))), "");
}

#[test]
async fn the_policy_binds_discovery_and_activation() {
    let folder = Folder::new();
    for name in ["a", "b", "c"].iter() {
        folder.put(&format!("s/{name}/SKILL.md"), skill(name));
    }
    folder.put("../outside/SKILL.md", skill("outside"));
    folder.link("s/d", "../../outside");
    folder.link("s/e", "a");
    let builder = folder.builder().strict_paths(true).skills("s");
    let runtime = builder.deny("read(s/b/SKILL.md)").ask("read(s/c/**)").build().unwrap();
    assert_eq!(catalog(&runtime), ["- a: About a."]);
    assert_eq!(runtime.skill_problems().len(), 3, "{}", problems(&runtime));

    folder.put("s/a/SKILL.md", skill("a") + "Edited.");
    assert_has(runtime.ok("activate_skill", json!("a")).await, "Edited.");
    runtime.set_rules(Rules::default().deny("read(**/SKILL.md)")).unwrap();
    runtime
        .fails(Denied, "activate_skill", json!("a"))
        .await
        .because("the deny rule `read(**/SKILL.md)`");
}

#[test]
async fn a_folder_outside_the_workspace_can_be_read_but_not_changed() {
    let folder = Folder::with(&[("../mine/a/SKILL.md", &skill("a")), ("../mine/a/f", "text")]);
    let runtime = folder.builder().mode(Mode::Ask).skills(folder.beside("mine")).build().unwrap();
    let file = folder.beside("mine/a/f");
    assert_has(runtime.ok("activate_skill", json!("a")).await, &file);
    assert_eq!(runtime.ok("read", json!(file)).await, "text");
    runtime
        .fails(Denied, "write", json!({"path": file, "content": ""}))
        .await
        .because("read-only mount");
}

#[test]
fn a_link_in_the_workspace_gets_nothing_mounted() {
    let folder = Folder::with(&[("../private/SKILL.md", &skill("a"))]);
    folder.link("skills", "../private");
    for given in ["skills".into(), folder.path("skills")] {
        let runtime = folder.builder().skills(given).build().unwrap();
        assert!(catalog(&runtime).is_empty() && !runtime.guidance().contains("private"));
        assert_has(problems(&runtime), "is denied");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_file_is_loaded_or_reported(
        front in jumble("description: |name: |a|\n|\r\n| |: |-|---|[|]|{|}|\"|'|&a |*a|>|#|é|\t|? ", 16),
    ) {
        let runtime = in_memory([("f/SKILL.md", format!("---\n{front}\n---\n"))]);
        prop_assert_eq!(catalog(&runtime).len() + runtime.skill_problems().len(), 1);
    }
}

#[test]
async fn a_skill_is_read_however_an_editor_saved_it() {
    let folder = Folder::with(&[("skills/cr/SKILL.md", &skill("cr").replace('\n', "\r"))]);
    folder.put("skills/web/SKILL.md", skill("web").replace(' ', "\u{a0}"));
    folder.put("skills/wide/SKILL.md", utf16le(&format!("\u{feff}{}", skill("wide"))));
    folder.put("skills/latin/SKILL.md", b"---\nname: latin\ndescription: Caf\xE9\n---\n");
    folder.put("skills/body/SKILL.md", [skill("body").as_bytes(), b"Caf\xE9"].concat());
    let runtime = folder.builder().skills("skills").build().unwrap();
    assert_eq!(
        catalog(&runtime),
        ["- body: About body.", "- cr: About cr.", "- web: About web.", "- wide: About wide."]
    );
    assert_has(problems(&runtime), "latin: SKILL.md must be saved as UTF-8");
    for (name, part) in [("cr", "\nDo cr."), ("wide", "\nDo wide."), ("body", "is not UTF-8")] {
        assert_has(runtime.ok("activate_skill", json!(name)).await, part);
    }
}
