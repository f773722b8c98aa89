"""Runs a command as an ordinary user in a real container that gives no namespaces. It needs root.

Usage: container.py HOST COMMAND...

- docker: Docker's default seccomp profile, from `docker-seccomp` in the folder `$TEST_DATA`.
- ubuntu: `unshare` succeeds and every mount is refused, as AppArmor has it on Ubuntu 24.04.

The container has the system, the checkout and the toolchains read-only, and `$SHARED` if that is set.
"""

import errno
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

NOBODY = 65534
MOUNT_CALLS = ["mount", "move_mount", "mount_setattr", "open_tree", "pivot_root", "umount2"]


def docker_profile() -> dict[str, Any]:
    """The rules that hold for a process with no capabilities, on this architecture."""
    text = Path(os.environ["TEST_DATA"], "docker-seccomp/default.json").read_text()
    profile = json.loads(text)
    arch = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    rules = []
    for rule in profile["syscalls"]:
        includes = rule.pop("includes", {})
        excludes = rule.pop("excludes", {})
        is_for_us = arch in includes.get("arches", [arch]) and arch not in excludes.get(
            "arches", []
        )
        if is_for_us and "caps" not in includes:
            rules.append(rule)
    return {"defaultAction": profile["defaultAction"], "syscalls": rules}


def ubuntu_profile() -> dict[str, Any]:
    refusal = {"names": MOUNT_CALLS, "action": "SCMP_ACT_ERRNO", "errnoRet": errno.EACCES}
    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [refusal]}


def bind(path: str, access: str) -> dict[str, Any]:
    return {"destination": path, "source": path, "type": "bind", "options": ["rbind", access]}


def configure(bundle: Path, host: str, command: list[str]) -> None:
    subprocess.run(["runc", "spec", "--bundle", bundle], check=True)
    config = json.loads((bundle / "config.json").read_text())
    root = bundle / "rootfs"
    for folder in ("tmp", "var/tmp", "home/user"):
        (root / folder).mkdir(parents=True)
        (root / folder).chmod(0o1777)

    rust = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    target = str(Path(os.environ.get("CARGO_TARGET_DIR", "target")).resolve())
    shown = ["/usr", "/etc", os.getcwd(), target, rust, sys.base_prefix]
    for name in ("bin", "sbin", "lib", "lib64"):
        if Path("/", name).is_symlink():
            (root / name).symlink_to(Path("/", name).readlink())
        elif Path("/", name).exists():
            shown.append(f"/{name}")
    config["mounts"] = [it for it in config["mounts"] if it["type"] != "cgroup"]
    config["mounts"] += [bind(path, "ro") for path in shown]
    if shared := os.environ.get("SHARED"):
        config["mounts"].append(bind(shared, "rw"))

    config["root"]["readonly"] = False
    config["linux"]["seccomp"] = docker_profile() if host == "docker" else ubuntu_profile()
    config["process"] |= {
        "terminal": False,
        "user": {"uid": NOBODY, "gid": NOBODY},
        "capabilities": {},
        "rlimits": [],
        "cwd": "/home/user",
        # The first process of a container has to reap orphans.
        "args": ["bash", "-c", '"$@"; exit', "init", *command],
        "env": [
            f"PATH={rust}/bin:{target}/venv/bin:/usr/local/bin:/usr/bin:/bin",
            "HOME=/home/user",
            "HAFT_TEST_SANDBOX=1",
            "CARGO_PKG_NAME=haft",
            "CI=true",
        ],
    }
    (bundle / "config.json").write_text(json.dumps(config))


def main(host: str, *command: str) -> int:
    os.umask(0o022)
    bundle = Path(tempfile.mkdtemp())
    try:
        configure(bundle, host, list(command))
        state = bundle / "state"
        return subprocess.call(["runc", "--root", state, "run", "--bundle", bundle, bundle.name])
    finally:
        shutil.rmtree(bundle)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
