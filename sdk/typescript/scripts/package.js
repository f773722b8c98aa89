// Writes the tarballs of haft-tools, and of the package that holds a binary for this platform.
//
// Usage: npm run package -- BINARY OUT_DIR
//
// Neither package names the other as a dependency, not even an optional one. npm would look such a
// name up in its registry, where anyone could have taken it.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const SOURCE = fileURLToPath(new URL("..", import.meta.url));
const LICENSES = ["LICENSE-APACHE", "LICENSE-MIT"];

const manifest = JSON.parse(fs.readFileSync(join(SOURCE, "package.json"), "utf8"));

function stageLibrary(folder) {
  const tsc = join(SOURCE, "node_modules/.bin/tsc");
  execFileSync(tsc, ["--project", SOURCE, "--outDir", join(folder, "dist")], { stdio: "inherit" });
  fs.chmodSync(join(folder, manifest.bin.haft), 0o755);
  fs.copyFileSync(join(SOURCE, "README.md"), join(folder, "README.md"));
  return { ...manifest, scripts: undefined, devDependencies: undefined };
}

function stageBinary(folder, binary) {
  fs.copyFileSync(binary, join(folder, "haft"));
  fs.chmodSync(join(folder, "haft"), 0o755);
  return {
    name: `${manifest.name}-${process.platform}-${process.arch}`,
    version: manifest.version,
    description: `The haft executable for ${manifest.name}.`,
    license: manifest.license,
    private: manifest.private,
    os: [process.platform],
    cpu: [process.arch],
    // Yarn would otherwise keep it in an archive, from which it cannot run.
    preferUnplugged: true,
  };
}

/** Packs what `stage` puts in a folder, with the manifest that it returns, and prints the path. */
function pack(outDir, stage) {
  const folder = fs.mkdtempSync(join(tmpdir(), "haft-package-"));
  try {
    fs.writeFileSync(join(folder, "package.json"), JSON.stringify(stage(folder), null, 2) + "\n");
    for (const license of LICENSES) {
      fs.copyFileSync(join(SOURCE, "../..", license), join(folder, license));
    }
    const args = ["pack", folder, "--loglevel=error", `--pack-destination=${outDir}`];
    const name = execFileSync("npm", args, { cwd: folder, encoding: "utf8" }).trim();
    console.log(join(outDir, name));
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

// npm runs a script in the package's folder, and says where it was itself started.
const paths = process.argv.slice(2).map((path) => resolve(process.env.INIT_CWD ?? ".", path));
if (paths.length !== 2) {
  console.error("Usage: npm run package -- BINARY OUT_DIR");
  process.exit(2);
}
const [binary, outDir] = paths;
fs.mkdirSync(outDir, { recursive: true });
pack(outDir, (folder) => stageBinary(folder, binary));
pack(outDir, stageLibrary);
