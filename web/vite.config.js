/** KaTeX offers each font in three formats, and every browser that runs the page reads the first. */
const onlyWoff2 = {
  name: "only-woff2",
  enforce: "pre",
  transform: (css, id) =>
    /katex.*\.css$/.test(id) ? css.replace(/,\s*url\([^)]+\) format\("(woff|truetype)"\)/g, "") : null,
};

/** xterm.js writes inline styles, which the content security policy refuses. It allows both of these ways. */
const noInlineStyles = {
  name: "no-inline-styles",
  transform(code, id) {
    if (!id.endsWith("/@xterm/xterm/lib/xterm.mjs")) return null;
    return code
      .replaceAll('createElement("style")', 'createElement("adopted-style")')
      .replace(/(\w+)\.setAttribute\("style",(`.*?;`)\)/, "$1.style.cssText=$2");
  },
};

export default {
  // An editor serves the files from a folder of its own.
  base: "./",
  plugins: [onlyWoff2, noInlineStyles],
  build: {
    target: ["chrome123", "firefox128", "safari18"],
    // The content security policy allows no font as a data URL.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 2000,
    reportCompressedSize: false,
    rolldownOptions: {
      checks: { moduleLevelDirective: false, pluginTimings: false },
      // What the first load shares with lazy panels would otherwise come as dozens of small files.
      output: { codeSplitting: { groups: [{ name: "page", tags: ["$initial"] }] } },
    },
  },
  test: { include: ["test/*.test.ts"], pool: "threads", isolate: false },
};
