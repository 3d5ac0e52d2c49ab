// Cargo's build script runs this: `node bundle.js OUT_DIR`. With no argument it only installs the packages.
// Each step is skipped when its inputs have the content that they had the last time.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

const BUNDLE = "node_modules/.cache/bundle";
const SOURCES = ["src", "index.html", "bundle.js", "vite.config.js", "package.json", "package-lock.json"];
const [output] = process.argv.slice(2);

function filesIn(path) {
  if (statSync(path).isFile()) return [path];
  return readdirSync(path)
    .sort()
    .flatMap((name) => filesIn(join(path, name)));
}

async function whenChanged(name, inputs, step) {
  const stamp = `node_modules/.cache/${name}.sha256`;
  const hash = createHash("sha256");
  for (const file of inputs.flatMap(filesIn)) hash.update(file).update(readFileSync(file));
  const digest = hash.digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;
  rmSync(stamp, { force: true });
  await step();
  mkdirSync("node_modules/.cache", { recursive: true });
  writeFileSync(stamp, digest);
}

await whenChanged("packages", ["package-lock.json"], () =>
  execFileSync("npm", ["ci", "--include=dev", "--prefer-offline", "--loglevel=error"], { stdio: ["ignore", 2, 2] }),
);

if (output) {
  for (const source of SOURCES) console.log(`cargo::rerun-if-changed=../../web/${source}`);
  await whenChanged("bundle", SOURCES, async () => {
    const { build } = await import("vite");
    await build({ logLevel: "warn", build: { outDir: BUNDLE, emptyOutDir: true } });
    for (const file of filesIn(BUNDLE)) writeFileSync(file, gzipSync(readFileSync(file), { level: 9 }));
  });
  rmSync(join(output, "web"), { recursive: true, force: true });
  cpSync(BUNDLE, join(output, "web"), { recursive: true });
  const paths = filesIn(BUNDLE).map((file) => file.slice(BUNDLE.length));
  const entries = paths.map((path) => `("${path}", include_bytes!("web${path}")),`);
  writeFileSync(join(output, "assets.rs"), `&[\n${entries.join("\n")}\n]\n`);
}
