// What the scripts share. A Rust test or task starts each one, in its project, with the page's URL.

import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";

export const [url, ...args] = process.argv.slice(2);
const WIDTHS = { 1440: 900, 768: 900, 360: 740 };

const flags = JSON.parse(process.env.CHROMIUM_FLAGS ?? "[]");
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: flags });
const faults = [];

/** `isOwn` tells the addresses that may be loaded. */
export async function newContext(options = {}, isOwn = ({ origin }) => origin === new URL(url).origin) {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 900 },
    reducedMotion: "reduce",
    ...options,
  });
  context.setDefaultTimeout(50_000);
  await context.grantPermissions(["clipboard-read", "clipboard-write", "notifications"]);
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("dialog", (dialog) => faults.push(`a script opened a dialog: ${dialog.message()}`));
  context.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  context.on("request", (request) => !isOwn(new URL(request.url())) && faults.push(`loaded ${request.url()}`));
  if (process.env.PAGE) await context.route("**/assets/*", serveFromFolder);
  return context;
}

/** With PAGE set to Vite's output, a change to the page is tried with no Rust build. */
function serveFromFolder(route) {
  const { pathname } = new URL(route.request().url());
  const path = join(process.env.PAGE, pathname);
  if (existsSync(path)) return route.fulfill({ path });
  // The document is still the binary's, since one from here could not open a socket. It names the older entry files.
  const [, type] = /\/page-[^/]+\.(js|css)$/.exec(pathname) ?? [];
  if (!type) return route.fallback();
  const [entry] = readFileSync(join(process.env.PAGE, "index.html"), "utf8").match(`/assets/page-[^"]+\\.${type}`);
  if (type === "css") return route.fulfill({ path: join(process.env.PAGE, entry) });
  return route.fulfill({ contentType: "text/javascript", body: `import "${entry}";` });
}

/** A tab, and short names for what the scripts do in it. */
export async function openTab(context, address = url) {
  const page = await context.newPage();
  await page.goto(address);
  return controlsOf(page);
}

/** `page` can also be a frame. */
export function controlsOf(page) {
  const role = (kind, name, within = page) => within.getByRole(kind, { name, exact: typeof name === "string" });
  const composer = role("textbox", "Message");
  const transcript = role("region", "Conversation");
  return {
    page,
    role,
    composer,
    transcript,
    sidebar: role("navigation", "Threads"),
    press: (name, within) => role("button", name, within).click(),
    shows: (text, within = transcript) => within.getByText(text).first().waitFor(),
    holds: (text) => page.waitForFunction((wanted) => document.getElementById("composer")?.value === wanted, text),
    async send(text, key = "Enter") {
      await composer.fill(text);
      await composer.press(key);
    },
    async pick(menu, entry) {
      await role("button", menu).click();
      await role("menuitem", entry).or(role("menuitemradio", entry)).first().click();
    },
    /** Waits for this reply, and for its turn to end. */
    async answered(text) {
      await transcript.getByText(text).first().waitFor();
      await role("button", "Stop").waitFor({ state: "detached" });
    },
  };
}

export async function step(name, work) {
  try {
    await work();
    assert.deepEqual(faults, []);
    console.log(`ok: ${name}`);
  } catch (error) {
    console.log(`failed: ${name}\n${error.stack}\n${faults.join("\n")}`);
    for (const page of browser.contexts().flatMap((context) => context.pages()))
      console.log(await page.locator("body").ariaSnapshot());
    if (process.env.SCREENSHOTS)
      await browser
        .contexts()[0]
        ?.pages()[0]
        ?.screenshot({ path: `${process.env.SCREENSHOTS}/failure.png` });
    process.exit(1);
  }
}

/** Asks the Rust side to do something. */
export const cue = (text) => console.log(`cue: ${text}`);

export async function useTheme(page, colorScheme) {
  await page.emulateMedia({ colorScheme });
  await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
}

/** With SCREENSHOTS set to a folder, pictures this state at each width and in both themes. `show` opens a menu again. */
export async function picture(page, name, show) {
  if (!process.env.SCREENSHOTS) return;
  const usual = page.viewportSize();
  for (const [width, height] of Object.entries(WIDTHS)) {
    await page.setViewportSize({ width: Number(width), height });
    await page.waitForTimeout(300);
    await show?.();
    for (const theme of ["dark", "light"]) {
      await useTheme(page, theme);
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${width}-${theme}.png` });
    }
    if (show) await page.keyboard.press("Escape");
  }
  await page.setViewportSize(usual);
}

/** Checks this state with axe in both themes, and pictures it. */
export async function inspect(page, name) {
  await page.evaluate(`if (!window.axe) { ${axe.source} }`);
  for (const theme of ["dark", "light"]) {
    await useTheme(page, theme);
    const options = {
      resultTypes: ["violations"],
      preload: false,
      ...(theme === "dark" && { runOnly: ["color-contrast"] }),
    };
    const { violations } = await page.evaluate((options) => window.axe.run(options), options);
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    assert.deepEqual(
      serious.flatMap(({ id, nodes }) => nodes.map((node) => `${theme} ${id}: ${node.html} ${node.failureSummary}`)),
      [],
    );
  }
  await picture(page, name);
}

export async function finish() {
  await browser.close();
  assert.deepEqual(faults, []);
  console.log("all steps passed");
}

/** Where an element is, once it has stopped moving. */
export function restingTop(locator) {
  return locator.evaluate(async (element) => {
    const tops = [];
    while (tops.length < 12 || new Set(tops.slice(-12)).size > 1) {
      await new Promise(requestAnimationFrame);
      tops.push(Math.round(element.getBoundingClientRect().top));
    }
    return tops.at(-1);
  });
}

/** The longest task of the main thread during `work`, in ms. The page itself hears only of those over 50 ms. */
export async function longestTask(page, work) {
  await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline", "__metadata"] });
  await work();
  const { traceEvents } = JSON.parse(await browser.stopTracing());
  const mainThreads = new Set(traceEvents.filter(({ args }) => args?.name === "CrRendererMain").map(({ tid }) => tid));
  const tasks = traceEvents.filter(({ name, tid, dur }) => name === "RunTask" && dur && mainThreads.has(tid));
  return tasks.reduce((longest, { dur }) => Math.max(longest, dur), 0) / 1000;
}
