//! The user's toolchains, package stores and caches, as commands have them.

use serde_json::json;

use crate::{
    fixture::{HAFT, assert_has, text_of},
    harness::require_program,
    http_server::{Reply, Server},
    project::{GUARDED, Project, Way, each},
};

const WAYS: [Way; 3] = [Way::Plain, Way::Ordinary, Way::Bare];

/// Makes each file, with its own name in it.
fn home_with(files: &str) -> String {
    format!("cd; for file in {files}; do mkdir -p \"$(dirname $file)\"; echo $file > $file; done")
}

/// A digest of the user's own files.
fn users_files(project: &Project) -> String {
    project.sh("cd; find . -path ./w -prune -o -path ./.local/state -prune -o ! -name .local -printf '%p %m\\n' | sort
        find .cache -type f | sort | xargs cat")
}

#[test]
fn what_the_user_has_installed_is_there_whichever_program_installed_it() {
    let files = ".cache/pypoetry/virtualenvs/shop/pyvenv.cfg .cache/pre-commit/db .cache/unheard-of/a/b \
        .local/share/pnpm/store/v10/index .local/share/unheard-of/versions/1 .m2/repository/a.jar \
        .unheard-of/packages/a go/pkg/mod/a .cargo/registry/a .config/pip/pip.conf .npmrc";
    each(&WAYS, &home_with(files), |project| {
        assert_eq!(project.bash(&format!("cd; cat {files}")), files.replace(' ', "\n") + "\n");
        assert_eq!(project.bash("ls ~/.cache"), "pre-commit\npypoetry\nunheard-of\n");
    });
}

#[test]
fn credentials_and_browser_profiles_are_not() {
    let files = ".cargo/credentials.toml .cache/huggingface/token .cache/mozilla/firefox/a/cache2/page \
        .cache/google-chrome/Default/a .cache/new-browser/Default/Cookies .config/gh/hosts.yml \
        .local/share/keyrings/login.keyring .local/share/diary/today .unheard-of/account .m2/settings-security.xml \
        .docker/config.json .ssh/id_ed25519 .local/state/notes .bash_history go/src/other/main.go";
    let shown = ".cargo/registry/a .cache/huggingface/hub/a .unheard-of/packages/a go/pkg/a";
    each(&WAYS, &home_with(&format!("{files} {shown}")), |project| {
        let mut client = project.serve();
        let mut found = || {
            let command =
                format!("cd; cat {files} {shown} 2> /dev/null; grep -rhs . .[a-z]* go; true");
            let said = client.call("bash", json!({"command": command}));
            let mut lines = Vec::from_iter(text_of(&said).lines().map(str::to_owned));
            lines.retain(|line| line.starts_with(['.', 'g']));
            lines.sort();
            lines.dedup();
            lines.join(" ")
        };
        let expected = ".cache/huggingface/hub/a .cargo/registry/a .unheard-of/packages/a go/pkg/a";
        assert_eq!(found(), expected);
        project.sh(&home_with(
            ".cargo/auth.toml .cache/chromium/Default/a .cache/huggingface/stored_tokens",
        ));
        assert_eq!(found(), expected);
        for file in files.split(' ') {
            assert_ne!(
                project.call("read", json!({"path": format!("~/{file}")})).code,
                0,
                "{file}"
            );
        }
        // To be in a folder is not to be granted it.
        let inside =
            project.call("bash", json!({"command": "cat credentials.toml", "cwd": "~/.cargo"}));
        inside.assert_failed(1, "No such file");
    });
}

#[test]
fn settings_are_read_without_their_credentials_until_those_are_approved() {
    let script = r"cd; mkdir .m2
        printf 'registry=https://mirror.test/\n//mirror.test/:_authToken=npm_0123456789abcdef\n' > .npmrc
        echo '<settings><url>https://mirror.test/</url><password>hunter2222</password></settings>' > .m2/settings.xml";
    each(&WAYS, script, |project| {
        let lengths = "grep -c mirror.test ~/.npmrc ~/.m2/settings.xml -h; cat ~/.npmrc ~/.m2/* | grep -c 'npm_0\\|hunter'";
        assert_has(project.refused(lengths, "failed", "Exit code 1").err, "1\n0\n");
        project.refused(
            "cat ~/.m2/settings.xml > copy; echo >> ~/.m2/settings.xml",
            "failed",
            "Read-only",
        );
        assert!(!project.home.text("copy").unwrap().contains("hunter"));
        assert_ne!(project.call("read", json!({"path": "~/.npmrc"})).code, 0);

        let install = "grep -q npm_0 ~/.npmrc || { echo 401 Unauthorized; exit 1; }";
        project.refused(install, "failed", "was read without its credentials");
        let granted = json!({"command": install, "allow_read": ["~/.npmrc"]});
        project.approve(&project.call("bash", granted.clone()));
        project.ok("bash", granted);
    });
}

#[test]
fn every_kind_of_change_works_and_leaves_the_users_copy_alone() {
    let files = ".cache/t/kept .cache/t/changed .cache/t/moved .cache/t/gone .cache/t/deep/a/b/c/d/e/f/g \
        .cache/t/deep/a/b/c/d/e/h .cache/t/deep/a/z .cache/t/remade/old .cache/t/folder/in";
    each(&WAYS, &home_with(files), |project| {
        let before = users_files(project);
        project.bash(
            "set -e; test -w ~; cd ~/.cache/t; echo more >> changed; chmod 600 kept; touch kept; mv moved there
            rm gone; rm -r deep remade; mkdir -p remade new/inner; mv folder renamed; ln -s ../kept new/link
            ln kept ~/w/linked; echo spoiled >> ~/w/linked; mv new newer; mkdir -p ~/.brand-new/bin
            printf '#!/bin/sh\necho ran $1' > ~/.brand-new/bin/tool; chmod +x ~/.brand-new/bin/tool
            ~/.brand-new/bin/tool",
        );
        let listed = project
            .bash("cd ~/.cache/t; find . | sort | xargs; cat changed newer/link; stat -c %a kept");
        assert_eq!(
            listed,
            ". ./changed ./kept ./newer ./newer/inner ./newer/link ./remade ./renamed ./renamed/in ./there\n\
             .cache/t/changed\nmore\n.cache/t/kept\n600\n"
        );
        assert_eq!(
            project.bash("cd ~/.brand-new/bin; ./tool again; pwd -P | cut -d/ -f4-"),
            "ran again\n.brand-new/bin\n"
        );
        assert_has(project.ok("read", json!({"path": "~/.cache/t/changed"})), "more");
        assert_eq!(users_files(project), before);
    });
}

#[test]
fn a_large_folder_is_listed_whole_while_it_is_emptied() {
    let script = "mkdir -p ~/.cache/t; cd ~/.cache/t; seq -f 'the-users-%g' 1500 | xargs touch";
    each(&GUARDED, script, |project| {
        let command = "cd ~/.cache/t; seq -f 'ours-%g' 1500 | xargs touch; ls | wc -l; find . -type f -delete; ls | wc -l";
        assert_eq!(project.bash(command), "3000\n0\n");
    });
}

#[test]
fn what_the_user_changes_later_is_seen() {
    each(
        &WAYS,
        &home_with(".cache/t/written .cache/t/removed .cache/t/copied .cache/t/read"),
        |project| {
            let mut client = project.serve();
            let mut bash = |command: &str| {
                text_of(&client.call("bash", json!({"command": format!("cd ~/.cache; {command}")})))
                    .to_owned()
            };
            bash(
                ": >> t/written; : >> t/copied; rm t/removed; echo ours > t/ours; cat t/read t/later new/later",
            );
            // The clock that dates files has coarse ticks.
            project.sh(
                "sleep 0.02; cd ~/.cache; mkdir new; rm t/copied t/read
            for file in t/written t/removed t/later t/read new/later; do echo theirs > $file; done",
            );
            let look = "grep -r . | sort";
            let expected = "new/later:theirs\nt/later:theirs\nt/ours:ours\nt/read:theirs\nt/removed:theirs\nt/written:theirs\n";
            assert_eq!(bash(look), expected);
            drop(client);
            assert_eq!(project.bash(&format!("cd ~/.cache; {look}")), expected);
        },
    );
}

#[test]
fn a_folder_that_a_command_removed_is_back_once_the_user_changes_anything_in_it() {
    each(&WAYS, &home_with(".cache/t/gone/a/b/file .cache/t/remade/a/file"), |project| {
        project.bash("cd ~/.cache/t; rm -r gone remade; mkdir remade");
        assert_eq!(project.bash("cd ~/.cache/t; find . -mindepth 1"), "./remade\n");
        project.sh("sleep 0.02; cd ~/.cache/t; echo theirs | tee gone/a/b/file > remade/a/file");
        assert_eq!(
            project.bash("cd ~/.cache/t; cat gone/a/b/file remade/a/file"),
            "theirs\ntheirs\n"
        );
    });
}

#[test]
fn a_python_environment_is_never_a_mixture_of_two_installs() {
    let packages = ".cache/pypoetry/virtualenvs/shop/lib/site-packages";
    each(&GUARDED, &home_with(&format!("{packages}/a-1.dist-info/RECORD")), |project| {
        project.home.put("add", &format!("mkdir ~/{packages}/b-$1.dist-info"));
        assert_has(project.bash("sh add 1"), "only for your commands");
        project.sh("sleep 0.02; sh add 2");
        assert_eq!(project.bash(&format!("ls ~/{packages}")), "a-1.dist-info\nb-2.dist-info\n");
    });
}

#[test]
fn packages_that_are_on_the_path_are_there_whole() {
    let script = r"mkdir -p ../js/node_modules/{.bin,a/bin,b}; cd ../js/node_modules; echo ran > b/words
        printf '#!/bin/sh\ncat ~/js/node_modules/b/words' > a/bin/a; chmod +x a/bin/a; ln -s ../a/bin/a .bin";
    each(&GUARDED, script, |project| {
        let call = format!("PATH=~/js/node_modules/.bin:$PATH {HAFT} call bash a");
        assert_eq!(project.sh(&call), "ran\n");
    });
}

#[test]
fn a_linked_package_or_a_variable_that_is_missed_is_named() {
    let script =
        "mkdir -p ../lib node_modules; echo {} > ../lib/package.json; ln -s ../../lib node_modules";
    each(&GUARDED, script, |project| {
        let require = r#"test -e node_modules/lib/package.json || { echo "Cannot find module 'lib'"; exit 1; }"#;
        let grant = format!("allow_read: [\"{}\"]", project.sh("echo -n ~/lib"));
        project.refused(require, "failed", &grant);
        project.refused("cat ../lib/package.json", "failed", &grant);
        let call =
            format!("DATABASE_URL=a {HAFT} call bash 'set -u; echo $DATABASE_URL' 2>&1 || true");
        assert_has(project.sh(&call), "`DATABASE_URL`. They can name it in `sandbox.env`");
    });
}

#[test]
fn a_file_that_was_made_only_to_be_granted_is_not_left_behind() {
    each(&GUARDED, "", |project| {
        let command = "git config --global pull.ff only";
        project.refused(command, "failed", "That takes `unsandboxed`");
        let granted = json!({"command": format!("touch ~/a.txt; {command}"), "allow_write": ["~/.gitconfig.lock", "~/a.txt"]});
        project.approve(&project.call("bash", granted.clone()));
        project.call("bash", granted).assert_failed(1, "could not lock");
        project.sh(&format!("{command}; test -e ~/a.txt"));
    });
}

#[test]
fn a_change_that_seems_meant_for_the_user_is_said_to_be_private() {
    each(&GUARDED, "mkdir -p ~/.local/bin ~/.config/haft", |project| {
        assert_has(
            project.bash("cp /bin/true ~/.local/bin; ~/.local/bin/true"),
            "only for your commands",
        );
        project.home.put("fill", "mkdir -p ~/.cache/t; echo cached | tee ~/.cache/t/entry");
        assert_eq!(project.bash("sh fill"), "cached\n");
        assert_eq!(project.sh("ls ~/.local/bin"), "");
    });
}

#[test]
fn the_projects_own_programs_come_last_on_the_path() {
    let script = r"mkdir -p .venv/bin web/node_modules/.bin web/src
        for file in .venv/bin/{checker,ls} web/node_modules/.bin/bundler; do
            printf '#!/bin/sh\necho own' > $file; chmod +x $file
        done";
    each(&GUARDED, script, |project| {
        assert_eq!(project.bash("checker; ls"), "own\nweb\n");
        assert_eq!(
            project.ok("bash", json!({"command": "checker; bundler", "cwd": "web/src"})),
            "own\nown\n"
        );
        project.refused("echo No module named shop; false", "failed", "last on the path");
    });
}

#[test]
fn node_prints_nothing_on_our_account() {
    require_program("node");
    each(&GUARDED, "", |project| {
        assert_eq!(project.bash("node -e 'fetch; console.log(1)'"), "1\n");
        let worker = "new (require('worker_threads').Worker)('console.log(2)', {eval: true})";
        assert_eq!(project.bash(&format!("node -e \"{worker}\"")), "2\n");
    });
}

const JAVA_CLIENT: &str = r#"class Get {
    public static void main(String[] words) throws Exception {
        var proxy = java.net.ProxySelector.getDefault().select(java.net.URI.create("https://example.test"));
        try (var in = java.net.URI.create(words[0]).toURL().openConnection(proxy.get(0)).getInputStream()) {
            in.transferTo(System.out);
        }
        System.out.println(" by " + proxy.get(0).type());
    }
}"#;

#[test]
fn java_uses_the_proxy_and_says_nothing_of_it() {
    require_program("javac");
    let server = Server::always(Reply::ok("text/plain", "fetched"));
    each(&GUARDED, "", |project| {
        project.configure(&format!("policy.allow = ['{}']", server.rule()));
        project.home.put("Get.java", JAVA_CLIENT);
        assert_eq!(
            project.bash(&format!("java Get.java {}", server.url("/"))),
            "fetched by HTTP\n"
        );
    });
}
