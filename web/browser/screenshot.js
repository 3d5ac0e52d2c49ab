// The pictures in the docs, from the demo's threads.

import { args, finish, newContext, openTab, useTheme } from "./rig.js";

const context = await newContext({ viewport: { width: 1400, height: 1032 }, deviceScaleFactor: 1.25 });
const { page, shows, role, transcript } = await openTab(context);
await shows("would rule that out");
await role("button", /^Model: /).waitFor();
await transcript.locator(".hljs-keyword").first().waitFor();
for (const theme of ["light", "dark"]) {
  await useTheme(page, theme);
  await page.screenshot({ path: `${args[0]}/web-${theme}.png` });
}
await finish();
