//! An undo leaves a repository whole, whatever git has done in it since.

use serde_json::Value;

use crate::{
    fixture::assert_has,
    project::{ALL, HEARD, Project, Way, each},
};

const REPOSITORY: &str = "echo one > x; git init -qb main; git add x; git commit -qm first";

/// Makes a branch whose commit nothing else points at.
const OTHER: &str = "git branch other $(git commit-tree -m other HEAD^{tree})";

fn undo_the_undo(project: &Project) {
    let last = project.home.haft(&["log", "--json", "--limit", "1"]).out;
    let last: Value = serde_json::from_str(&last).unwrap();
    let ran = project.home.haft(&["undo", last[0]["id"].as_str().unwrap()]);
    assert_eq!(ran.code, 0, "{ran:?}");
}

#[test]
fn a_new_repository_that_the_user_has_worked_in_is_not_taken_apart() {
    each(&ALL, "echo x > x", |project| {
        project.bash("git init -q; touch made");
        project.sh("git add x; git commit -qm mine");
        project.home.haft(&["undo"]).assert_failed(1, ".git changed since");
        let forced = project.home.haft(&["undo", "--force"]).out;
        assert_has(&forced, "Kept, since there is more in them: .git.");
        assert!(!forced.contains("overwritten") && project.home.text("made").is_none(), "{forced}");
        assert_eq!(project.sh("git fsck; git log --format=%s"), "mine\n");
    });
}

#[test]
fn nor_is_one_in_which_a_later_call_has_packed_the_users_work() {
    each(&HEARD, "echo x > x", |project| {
        project.bash("git init -qb main; git add x; git commit -qm first");
        project.sh("git switch -qc mine; git commit -qm mine --allow-empty; git switch -q main");
        project.bash("git gc -q");
        project.home.haft(&["undo", "--conversation"]).assert_failed(1, ".git changed in a way");
    });
}

#[test]
fn a_new_repository_goes_once_its_later_commits_are_undone_and_comes_back_whole() {
    each(&ALL, "echo one > x", |project| {
        let before = project.tree();
        project.bash("git init -q; git add x; git commit -qm first");
        project.bash("echo two > x; git commit -qam second; git gc -q");
        let second = project.sh("git rev-parse HEAD");
        project.undo();
        let first = project.tree();
        project.undo();
        project.assert_tree(&before, "both undos");

        undo_the_undo(project);
        project.assert_tree(&first, "the undo's undo");
        assert_eq!(project.sh(&format!("git show {}:x", second.trim())), "two\n");
    });
}

#[test]
fn a_deleted_tag_does_not_come_back_over_one_that_the_user_has_made_and_packed() {
    each(&HEARD, &format!("{REPOSITORY}; git tag v1"), |project| {
        project.bash("git tag -d v1");
        project.sh("git tag -a v1 -m mine; git gc -q");
        project.home.haft(&["undo"]).assert_failed(1, ".git/refs/tags/v1 changed since");
    });
}

#[test]
fn a_ref_that_has_been_packed_since_is_not_passed_off_as_undone() {
    for command in ["git tag v1", "git branch other", "echo two > x; git commit -qam second"] {
        each(&HEARD, &format!("{REPOSITORY}; git gc -q"), |project| {
            project.bash(command);
            project.sh("git pack-refs --all");
            let before = project.tree();
            project.home.haft(&["undo"]).assert_failed(1, "git has packed this ref since");
            project.assert_tree(&before, command);
        });
    }
}

#[test]
fn a_commit_on_a_packed_branch_is_undone_and_redone() {
    each(&HEARD, &format!("{REPOSITORY}; git gc -q"), |project| {
        project.bash("echo two > x; git commit -qam second");
        project.undo();
        assert_eq!(project.sh("git log --format=%s"), "first\n");
        undo_the_undo(project);
        assert_eq!(project.sh("git log --format=%s"), "second\nfirst\n");
    });
}

#[test]
fn no_ref_is_pointed_at_a_commit_that_has_been_pruned() {
    for packing in ["true", "git pack-refs --all"] {
        let script = format!("{REPOSITORY}; {OTHER}; {packing}");
        each(&HEARD, &script, |project| {
            project.bash("git branch -D other; touch made");
            project.sh("git prune");
            project.home.haft(&["undo"]).assert_failed(1, "which git has pruned since");
            assert_has(project.home.haft(&["undo", "--force"]).out, "removed made");
            assert_eq!(project.sh("git fsck; git log --all --format=%s"), "first\n");
        });
    }
}

#[test]
fn a_pruned_commit_is_noticed_whatever_else_the_calls_did() {
    let script = format!("for r in a b; do (mkdir $r; cd $r; {REPOSITORY}; {OTHER}) done");
    for (also, repository) in [("git -C b gc -q", "a"), ("git -C a gc -q", "a"), ("mv a c", "c")] {
        each(&[Way::Plain], &script, |project| {
            project.bash(&format!("git -C a branch -D other; {also}"));
            project.sh(&format!(
                "cd {repository}; git reflog expire --expire=now --all; git gc -q --prune=now"
            ));
            let said = project.home.haft(&["undo", "--force"]).out;
            // A call that packs the commit has also saved it.
            let is_saved = also == "git -C a gc -q";
            assert_eq!(!said.contains("git has packed or pruned it since"), is_saved, "{said}");
            let branches = if is_saved { "* main\n  other\n" } else { "* main\n" };
            assert_eq!(project.sh("cd a; git fsck --no-dangling; git branch"), branches, "{also}");
        });
    }
}

#[test]
fn a_commit_that_the_call_itself_pruned_comes_back_with_its_branch() {
    for (format, packing) in [("sha1", "true"), ("sha1", "git gc -q"), ("sha256", "git gc -q")] {
        let script = format!("export GIT_DEFAULT_HASH={format}; {REPOSITORY}; {OTHER}; {packing}");
        each(&HEARD, &script, |project| {
            project.bash("git branch -D other; git gc -q --prune=now");
            let ran = project.home.haft(&["undo"]);
            assert_eq!(ran.code, 0, "{ran:?}");
            assert_eq!(project.sh("git fsck; git log other --format=%s"), "other\n");
        });
    }
}

#[test]
fn nothing_is_staged_that_has_been_pruned() {
    let worktree = format!("{REPOSITORY}; git worktree add -q tree");
    for (script, folder) in [(REPOSITORY, "."), (&worktree, "tree")] {
        let script = format!("{script}; cd {folder}; echo two > x; git add x");
        each(&[Way::Plain], &script, |project| {
            project.bash(&format!("git -C {folder} reset -q"));
            project.sh("git prune");
            project.home.haft(&["undo"]).assert_failed(1, "which git has pruned since");
        });
    }
}

#[test]
fn a_branch_that_is_only_packed_is_not_told_as_deleted() {
    each(&[Way::Plain], &format!("{REPOSITORY}; {OTHER}"), |project| {
        let said = project.bash("git branch -qD other; git gc -q");
        assert_has(&said, "deleted .git/refs/heads/other");
        assert!(!said.contains("heads/main"), "{said}");
    });
}

#[test]
fn neither_a_log_nor_a_history_is_restored_with_pruned_commits_in_it() {
    let stashes = "for n in 2 3; do echo $n > x; git stash -q; done";
    let history = "git commit -qm second --allow-empty; git remote add origin file://$PWD";
    for (script, command) in [
        (stashes, "git stash drop stash@{1}"),
        ("git commit -qm again --amend", "git reflog expire --expire=now --all"),
        (history, "git reflog expire --expire=now --all; git rev-parse HEAD > .git/shallow"),
    ] {
        each(&[Way::Plain], &format!("{REPOSITORY}; {script}"), |project| {
            project.bash(command);
            project.sh("git prune");
            project.home.haft(&["undo"]).assert_failed(1, "pruned since");
        });
    }
}

#[test]
fn a_history_that_was_cut_off_comes_back_only_if_git_has_left_it_alone() {
    let script =
        format!("{REPOSITORY}; git commit -qm second --allow-empty; git clone -q file://$PWD c");
    each(&[Way::Plain], &script, |project| {
        project.bash("git -C c fetch -q --depth 1");
        assert_eq!(project.home.haft(&["undo"]).code, 0);
        assert_eq!(project.sh("git -C c log --format=%s"), "second\nfirst\n");
        project.bash("git -C c fetch -q --depth 1");
        project.sh("sleep 0.05; git -C c gc -q --prune=now");
        project.home.haft(&["undo"]).assert_failed(1, "it cut off history");
    });
}

#[test]
fn refs_that_the_user_has_packed_since_stay_as_they_are() {
    for (script, command) in [
        ("git gc -q", "git branch -D other; git tag -d v1"),
        ("true", "git gc -q"),
        ("true", "git commit -qm second --allow-empty"),
    ] {
        let script = format!("{REPOSITORY}; {OTHER}; git tag -am one v1; {script}");
        each(&[Way::Plain], &script, |project| {
            let before = project.sh("git show-ref -d");
            project.bash(command);
            project.sh("git branch mine; git tag -am two v2; git gc -q");
            let mine = project.sh("git show-ref -d mine v2");
            let ran = project.home.haft(&["undo"]);
            assert_eq!(ran.code, 0, "{command}: {ran:?}");
            assert_eq!(project.sh("git show-ref -d main other v1"), before);
            assert_eq!(project.sh("git fsck --no-dangling; git show-ref -d mine v2"), mine);
        });
    }
}

#[test]
fn a_branch_that_the_user_has_moved_and_packed_since_is_rewound_only_by_force() {
    each(&[Way::Plain], REPOSITORY, |project| {
        project.bash("git gc -q");
        project.sh("git commit -qm mine --allow-empty; git tag v1; git gc -q");
        project.home.haft(&["undo"]).assert_failed(1, ".git/refs/heads/main changed since");
        assert_eq!(project.home.haft(&["undo", "--force"]).code, 0);
        assert_eq!(project.sh("git log --format=%s; git log -1 --format=%s v1"), "first\nmine\n");
    });
}

#[test]
fn a_submodule_can_be_added_again_once_that_is_undone() {
    each(&[Way::Plain], &format!("{REPOSITORY}; git clone -q . source"), |project| {
        let add = "git -c protocol.file.allow=always submodule add -q ./source sub";
        let ran = project.home.haft(&["call", "bash", add, "--mode", "unrestricted"]);
        assert_eq!(ran.code, 0, "{ran:?}");
        assert_eq!(project.home.haft(&["undo", "--force"]).code, 0);
        assert!(!project.home.path(".git/modules").exists());
        project.sh(add);
    });
}
