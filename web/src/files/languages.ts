// Each language's colouring loads with the first file in it.

import { StreamLanguage, type StreamParser } from "@codemirror/language";
import { languageOf } from "../text/highlight";

const clike = () => import("@codemirror/legacy-modes/mode/clike");
const scripts = () => import("@codemirror/legacy-modes/mode/javascript");
const styles = () => import("@codemirror/legacy-modes/mode/css");
const markup = () => import("@codemirror/legacy-modes/mode/xml");

const PARSERS: Record<string, () => Promise<StreamParser<unknown>>> = {
  "c h": async () => (await clike()).c,
  "cc cpp cxx hpp": async () => (await clike()).cpp,
  cs: async () => (await clike()).csharp,
  java: async () => (await clike()).java,
  "kt kts": async () => (await clike()).kotlin,
  scala: async () => (await clike()).scala,
  dart: async () => (await clike()).dart,
  "js mjs cjs jsx": async () => (await scripts()).javascript,
  "ts mts cts tsx": async () => (await scripts()).typescript,
  "json jsonc code-workspace": async () => (await scripts()).json,
  css: async () => (await styles()).css,
  "scss less": async () => (await styles()).sCSS,
  "html htm vue svelte astro": async () => (await markup()).html,
  "xml csproj plist": async () => (await markup()).xml,
  "diff patch": async () => (await import("@codemirror/legacy-modes/mode/diff")).diff,
  dockerfile: async () => (await import("@codemirror/legacy-modes/mode/dockerfile")).dockerFile,
  go: async () => (await import("@codemirror/legacy-modes/mode/go")).go,
  "ini env properties": async () => (await import("@codemirror/legacy-modes/mode/properties")).properties,
  lua: async () => (await import("@codemirror/legacy-modes/mode/lua")).lua,
  "py pyi": async () => (await import("@codemirror/legacy-modes/mode/python")).python,
  "rb gemfile": async () => (await import("@codemirror/legacy-modes/mode/ruby")).ruby,
  rs: async () => (await import("@codemirror/legacy-modes/mode/rust")).rust,
  "sh bash zsh bashrc makefile": async () => (await import("@codemirror/legacy-modes/mode/shell")).shell,
  sql: async () => (await import("@codemirror/legacy-modes/mode/sql")).standardSQL,
  swift: async () => (await import("@codemirror/legacy-modes/mode/swift")).swift,
  toml: async () => (await import("@codemirror/legacy-modes/mode/toml")).toml,
  "yaml yml": async () => (await import("@codemirror/legacy-modes/mode/yaml")).yaml,
};

export async function colouringOf(path: string) {
  const load = Object.entries(PARSERS).find(([names]) => names.split(" ").includes(languageOf(path)))?.[1];
  return load ? StreamLanguage.define(await load()) : [];
}
