// What the scripts that use the terminal share.

export function terminalOf({ page, role }) {
  const drawer = role("region", "Terminal");
  const rows = drawer.locator(".xterm-rows");
  return {
    drawer,
    rows,
    prints: (text) => rows.getByText(text).first().waitFor(),
    async enter(line) {
      await role("textbox", "Terminal input").focus();
      await page.keyboard.insertText(line);
      await page.keyboard.press("Enter");
    },
  };
}
