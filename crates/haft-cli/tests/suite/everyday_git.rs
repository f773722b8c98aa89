//! Ordinary git, which asks only where it protects something.

use serde_json::json;

use crate::{
    fixture::{assert_has, error_of, text_of},
    project::{GUARDED, each},
};

const CLONE: &str =
    "git init -qb main ../origin; cd ../origin; echo one > a; git add .; git commit -qm first
    git branch feature; cd ../w; git clone -q ../origin .";

#[test]
fn config_that_runs_no_code_is_changed_unasked_and_can_be_undone() {
    each(&GUARDED, CLONE, |project| {
        project.bash("git checkout -q feature");
        assert_eq!(project.sh("git rev-parse --abbrev-ref @{upstream}"), "origin/feature\n");
        project.bash("git branch -m renamed && git switch -q main && git branch -d renamed");
        project.ok("git", json!({"command": "config", "args": ["user.name", "other"]}));
        assert_eq!(project.sh("git config --local user.name"), "other\n");
        project.ok("undo", json!({}));
        assert!(!project.home.text(".git/config").unwrap().contains("other"));
    });
}

#[test]
fn config_that_runs_code_asks_by_name_unless_it_is_as_it_was() {
    let script = format!(
        "{CLONE}; git config core.hooksPath .husky/_; mkdir -p .husky/_
        echo 'exit 0' > .husky/_/pre-commit"
    );
    each(&GUARDED, &script, |project| {
        project.bash("git config core.hooksPath .husky/_ && echo 'exit 0' > .husky/_/pre-commit");
        project.refused("echo 'exit 1' > .husky/_/pre-commit", "failed", "hooks");
        assert_eq!(project.home.text(".husky/_/pre-commit").unwrap(), "exit 0\n");

        let pager = "git config core.pager ./pager";
        let asked = project.refused(pager, "approval_required", "core.pager=./pager");
        assert!(!project.home.text(".git/config").unwrap().contains("pager"));
        project.approve(&asked);
        project.bash(pager);
        project.call("undo", json!({})).assert_failed(1, "haft undo");
    });
}

#[test]
fn what_undo_can_take_back_does_not_ask() {
    each(&GUARDED, CLONE, |project| {
        for command in ["git checkout -- a", "git reset -q --hard", "git clean -fdq; git restore ."]
        {
            project.sh("echo unsaved > a; echo new > b");
            project.bash(command);
            assert_eq!(project.home.text("a").unwrap(), "one\n");
            project.undo();
            assert_eq!(project.sh("cat a b"), "unsaved\nnew\n");
        }
        project.sh("git stash -qu; git branch unmerged stash");
        project.bash("git stash drop; git branch -D unmerged");
        project.undo();
        project.sh("git rev-parse stash unmerged");

        project.refused("git push --force", "approval_required", "git push");
        project.configure("journal = 'off'");
        project.refused("git checkout -- a", "approval_required", "discards uncommitted changes");
    });
}

#[test]
fn a_root_inside_a_repository_has_git_after_one_question() {
    let script = "git init -qb main; mkdir -p apps/shop; echo one | tee top > apps/shop/a; git add .
        git commit -qm first; git switch -qc other; echo other > top; git commit -qam other; git switch -q main";
    each(&GUARDED, script, |project| {
        let forms = json!({"elicitation": {}});
        let mut client = crate::fixture::Client::start(
            &project.home,
            "2025-11-25",
            forms,
            &["--root", "apps/shop"],
        );
        let mut bash = |command: &str, decision| {
            client.call_answering("bash", json!({"command": command}), decision)
        };
        project.home.put("apps/shop/a", "two\n");
        let (questions, status) = bash("git status --short", "remember");
        assert_eq!((questions.len(), text_of(&status)), (1, " M a\n"), "{questions:?}");
        let (questions, commit) = bash("git diff --stat && git commit -qam second", "refuse");
        assert_eq!((questions.len(), error_of(&commit)), (0, None), "{commit}");
        assert_has(project.sh("git log -1 --name-only"), "apps/shop/a");

        for command in ["git switch -q other", "echo spoiled > ../../top"] {
            assert!(error_of(&bash(command, "refuse").1).is_some(), "{command}");
            assert_eq!(project.home.text("top").unwrap(), "one\n");
        }
    });
}
