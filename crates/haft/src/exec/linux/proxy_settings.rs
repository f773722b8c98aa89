//! Getting each kind of program to use a command's proxy, with nothing added to what it prints.

use std::{ffi::OsString, net::SocketAddr, path::Path};

use crate::policy::machine::{Environment, value};

/// The files that programs are pointed at, by their names in the sandbox's folder of scripts.
pub(super) const SCRIPTS: [(&str, &str); 2] =
    [(CONNECT, CONNECT_SCRIPT), (PRELOAD, PRELOAD_SCRIPT)];

const CONNECT: &str = "connect";
const PRELOAD: &str = "preload.cjs";

/// ssh knows nothing of proxies, but takes a command that does.
const CONNECT_SCRIPT: &str = r#"#!/usr/bin/env bash
exec 3<>"/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}" || exit
printf 'CONNECT %s:%s HTTP/1.1\r\n\r\n' "$1" "$2" >&3
read -r status <&3
[[ $status == *' 200 '* ]] || { echo "haft: $1:$2: $status" >&2; exit 1; }
while read -r line <&3 && [[ ${#line} -gt 1 ]]; do :; done
cat <&3 &
cat >&3
kill $!
"#;

/// Node 22 warns that its support for proxies is experimental. It has an option against that, but an
/// older Node would not start with it. A worker thread warns before it has loaded this.
const PRELOAD_SCRIPT: &str = r#"if (process.versions.node.startsWith("22.")) {
  const emit = process.emit;
  process.emit = function (name, event) {
    return name === "warning" && event.code === "UNDICI-EHPA" ? false : emit.apply(this, arguments);
  };
  const threads = require("worker_threads");
  threads.Worker = class Worker extends threads.Worker {
    constructor(file, options = {}) {
      const env = options.env ?? process.env;
      const NODE_OPTIONS = `${env.NODE_OPTIONS ?? ""} --disable-warning=UNDICI-EHPA`;
      super(file, typeof env === "object" ? { ...options, env: { ...env, NODE_OPTIONS } } : options);
    }
  };
}
"#;

const DIRECT: [&str; 4] = ["localhost", "127.0.0.1", "::1", "0.0.0.0"];

/// `scripts` is the folder that has the [`SCRIPTS`].
pub(super) fn announce(proxy: SocketAddr, scripts: &Path, env: &mut Environment) {
    let url = format!("http://{proxy}");
    let direct = DIRECT.join(",");
    let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, &url));
    for (name, value) in proxies.into_iter().chain([("NO_PROXY", &direct)]) {
        env.extend([name.to_owned(), name.to_lowercase()].map(|name| (name.into(), value.into())));
    }
    let connect = scripts.join(CONNECT);
    let ssh = format!("ssh -o BatchMode=yes -o 'ProxyCommand={} %h %p'", connect.display());
    env.push(("GIT_SSH_COMMAND".into(), ssh.into()));
    env.push(("NODE_USE_ENV_PROXY".into(), "1".into()));
    append(env, "NODE_OPTIONS", &format!("--require {:?}", scripts.join(PRELOAD)));

    // The JVM prints a line about the variables that it reads itself, but not about its launchers'.
    let options = java_properties(proxy).map(|property| format!("-D{property}")).join(" ");
    append(env, "JAVA_OPTS", &options);
    append(
        env,
        "MAVEN_OPTS",
        &format!("{options} -Daether.connector.http.useSystemProperties=true"),
    );
    // A daemon would outlast the command, and so its proxy.
    append(env, "GRADLE_OPTS", &format!("{options} -Dorg.gradle.daemon=false"));
}

/// Every JVM takes its defaults from this file, so a command finds the [`java_properties`] in it.
pub(super) const JAVA_DEFAULTS: &str = "net.properties";

pub(super) fn java_properties(proxy: SocketAddr) -> [String; 4] {
    let (host, port) = (proxy.ip(), proxy.port());
    [
        format!("http.proxyHost={host}"),
        format!("http.proxyPort={port}"),
        format!("https.proxyHost={host}"),
        format!("https.proxyPort={port}"),
    ]
}

fn append(env: &mut Environment, name: &str, options: &str) {
    let mut all = value(env, name)
        .map_or_else(OsString::new, |given| OsString::from_iter([given.as_os_str(), " ".as_ref()]));
    all.push(options);
    env.push((name.into(), all));
}
