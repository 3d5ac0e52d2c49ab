// The content security policy allows no <style> element, so vite.config.js has xterm.js make this one instead.

class AdoptedStyle extends HTMLElement {
  #sheet = new CSSStyleSheet();

  override get textContent() {
    return "";
  }

  override set textContent(css: string) {
    this.#sheet.replaceSync(css);
  }

  connectedCallback() {
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, this.#sheet];
  }

  disconnectedCallback() {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => sheet !== this.#sheet);
  }
}

customElements.define("adopted-style", AdoptedStyle);
