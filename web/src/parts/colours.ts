/** The present values of the theme's variables, for what cannot read them itself. */
export function coloursOf(...names: string[]): string[] {
  const probe = document.body.appendChild(document.createElement("span"));
  const colours = names.map((name) => {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  });
  probe.remove();
  return colours;
}
