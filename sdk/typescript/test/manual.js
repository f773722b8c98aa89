// The code blocks of the manual and the README.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";

import { PACKAGE } from "./project.js";

export const MANUAL = blocksOf("../../docs/typescript.md");
export const README = blocksOf("README.md");

function blocksOf(page) {
  const text = fs.readFileSync(join(PACKAGE, page), "utf8");
  return [...text.matchAll(/^```(\w*)\n([^]*?)^```$/gm)].map(([, language, code]) => ({
    language,
    code,
  }));
}

export function inLanguage(blocks, wanted) {
  return blocks.filter(({ language }) => language === wanted).map(({ code }) => code);
}

/** Checks that a program printed, in order, what its comments after `console.log` say. */
export function assertPrinted(code, { code: exitCode, stdout, stderr }) {
  assert.equal(exitCode, 0, stderr);
  let rest = stdout;
  for (const [, expected] of code.matchAll(/console\.log\(.*; \/\/ (.*)/g)) {
    assert.ok(rest.includes(expected), `It did not print "${expected}":\n${stdout}`);
    rest = rest.slice(rest.indexOf(expected) + expected.length);
  }
}
