"""Fills a mirror, in each package manager's format.

Every index has three tiny packages. The user has `alpha`, haft adds `beta`, and a later haft adds
`gamma`. Each exports its own name, and if it has a program, that prints "NAME ran".
"""

import base64
import hashlib
import io
import json
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from mirror import Mirror

NAMES = ["alpha", "beta", "gamma"]
DEBIAN_MAVEN_REPOSITORY = Path("/usr/share/maven-repo")


def zipped(files: Mapping[str, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(folder: str, files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def wheel(name: str) -> bytes:
    info = f"{name}-1.0.dist-info"
    files = {
        f"{name}.py": f"NAME = '{name}'\ndef main(): print(NAME, 'ran')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    return zipped(files)


def python(pages: Mirror, downloads: Mirror, fetched: Path) -> None:
    """`fetched` is a folder of more wheels, one for each package."""
    wheels = {f"{name}-1.0-py3-none-any.whl": wheel(name) for name in NAMES}
    wheels |= {path.name: path.read_bytes() for path in fetched.iterdir()}
    for file, content in wheels.items():
        downloads.files[file] = content
        name = file.split("-")[0].replace("_", "-").lower()
        link = f"{downloads.url}/{file}#sha256={hashlib.sha256(content).hexdigest()}"
        pages.files[f"simple/{name}/"] = f'<!DOCTYPE html><a href="{link}">{file}</a>'.encode()


def publish_to_npm(mirror: Mirror, files: Mapping[str, bytes]) -> None:
    manifest = json.loads(files["package.json"])
    name = manifest["name"]
    version = manifest["version"]
    tarball = tarred("package", files)
    path = f"{name}/-/{Path(name).name}-{version}.tgz"
    manifest["dist"] = {
        "tarball": f"{mirror.url}/{path}",
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode(),
    }
    page = {"name": name, "dist-tags": {"latest": version}, "versions": {version: manifest}}
    mirror.files[path] = tarball
    mirror.files[name] = json.dumps(page).encode()


def node(mirror: Mirror, fetched: Path | None = None) -> None:
    """`fetched` is a project whose installed packages are served too."""
    mirror.files["-/npm/v1/security/advisories/bulk"] = b"{}"
    for name in NAMES:
        manifest = {"name": name, "version": "1.0.0", "bin": {name: "cli.js"}}
        files = {
            "package.json": json.dumps(manifest).encode(),
            "index.js": f"exports.name = '{name}';\n".encode(),
            "cli.js": f"#!/usr/bin/env node\nconsole.log('{name} ran');\n".encode(),
        }
        publish_to_npm(mirror, files)
    if fetched:
        installed = json.loads((fetched / "node_modules/.package-lock.json").read_text())
        for folder in map(fetched.joinpath, installed["packages"]):
            paths = filter(Path.is_file, folder.rglob("*"))
            publish_to_npm(mirror, {str(it.relative_to(folder)): it.read_bytes() for it in paths})


def rust(mirror: Mirror) -> None:
    """A crate gets its name from its build script, so that has to run."""
    mirror.files["config.json"] = json.dumps({"dl": f"{mirror.url}/crates"}).encode()
    for name in NAMES:
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n'
        files = {
            "Cargo.toml": manifest.encode(),
            "build.rs": f'fn main() {{ println!("cargo:rustc-env=BUILT={name}"); }}\n'.encode(),
            "src/lib.rs": b'pub const NAME: &str = env!("BUILT");\n',
        }
        crate = tarred(f"{name}-1.0.0", files)
        checksum = hashlib.sha256(crate).hexdigest()
        entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
        mirror.files[f"crates/{name}/1.0.0/download"] = crate
        mirror.files[f"{name[:2]}/{name[2:4]}/{name}"] = json.dumps(entry).encode() + b"\n"


def go(mirror: Mirror) -> None:
    for name in NAMES:
        module = f"example.com/{name}"
        files = {
            "go.mod": f"module {module}\n\ngo 1.21\n",
            f"{name}.go": f'package {name}\n\nconst Name = "{name}"\n',
            f"cmd/{name}/main.go": f'package main\n\nfunc main() {{ println("{name} ran") }}\n',
        }
        archive = zipped({f"{module}@v1.0.0/{path}": text for path, text in files.items()})
        mirror.files[f"{module}/@v/list"] = b"v1.0.0\n"
        mirror.files[f"{module}/@v/v1.0.0.info"] = b'{"Version": "v1.0.0"}'
        mirror.files[f"{module}/@v/v1.0.0.mod"] = files["go.mod"].encode()
        mirror.files[f"{module}/@v/v1.0.0.zip"] = archive


def java(mirror: Mirror) -> None:
    """Maven's plugins and JUnit are Debian's."""
    for path in filter(Path.is_file, DEBIAN_MAVEN_REPOSITORY.rglob("*")):
        mirror.files[str(path.relative_to(DEBIAN_MAVEN_REPOSITORY))] = path
    with tempfile.TemporaryDirectory() as scratch:
        sources = {name: Path(scratch, f"{name.title()}.java") for name in NAMES}
        for name, source in sources.items():
            method = f'public static String name() {{ return "{name}"; }}'
            source.write_text(f"public class {source.stem} {{ {method} }}")
        subprocess.run(["javac", *sources.values()], check=True)
        for name, source in sources.items():
            compiled = source.with_suffix(".class")
            stem = f"example/{name}/1.0/{name}-1.0"
            mirror.files[f"{stem}.jar"] = zipped({compiled.name: compiled.read_bytes()})
            mirror.files[f"{stem}.pom"] = (
                "<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId>"
                f"<artifactId>{name}</artifactId><version>1.0</version></project>"
            ).encode()
