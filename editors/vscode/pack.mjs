// `cargo xtask extension` runs this: `node pack.mjs FILE.vsix`.

import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import { createVSIX } from "@vscode/vsce";
import { build } from "rolldown";

const staged = mkdtempSync(join(tmpdir(), "tieline-vsix-"));
process.on("exit", () => rmSync(staged, { recursive: true }));

// The very files that the binary serves, which it keeps compressed.
execFileSync(process.execPath, ["bundle.js", staged], { cwd: "../../web", stdio: ["ignore", "ignore", 2] });
for (const entry of readdirSync(join(staged, "web"), { recursive: true, withFileTypes: true })) {
  const file = join(entry.parentPath, entry.name);
  if (entry.isFile()) writeFileSync(file, gunzipSync(readFileSync(file)));
}
await build({
  input: "src/extension.ts",
  platform: "node",
  external: ["vscode"],
  output: { format: "cjs", file: join(staged, "extension.cjs") },
});
for (const file of ["package.json", "icon.svg", "README.md"]) cpSync(file, join(staged, file));
cpSync("../../LICENSE", join(staged, "LICENSE"));
writeFileSync(join(staged, ".vscodeignore"), "assets.rs\n");

const packagePath = resolve(process.argv[2]);
await createVSIX({ cwd: staged, packagePath, dependencies: false, allowMissingRepository: true });
