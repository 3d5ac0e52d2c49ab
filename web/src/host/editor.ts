// The page in a VS Code webview, where the extension does the work.

import { Failure } from "../hub/failure";
import type { Editor, Host } from "./host";
import type { ExtensionCalls, PageEvents, ToExtension, ToPage } from "./messages";

declare function acquireVsCodeApi(): { postMessage(message: ToExtension): void };

type Listeners = { [E in keyof PageEvents]?: (value: PageEvents[E]) => void };

/** Each of the extension's calls, as a method. */
function reachExtension(listeners: Listeners): ExtensionCalls & Editor {
  const [port, calls] = [acquireVsCodeApi(), new Map<number, PromiseWithResolvers<unknown>>()];
  // The extension may still answer the page that was here before.
  let lastId = Date.now() * 1000;
  addEventListener("message", ({ data, origin }: MessageEvent<ToPage>) => {
    if (origin !== window.origin) return;
    if ("event" in data) return listeners[data.event]?.(data.value as never);
    if (data.failure) calls.get(data.id)?.reject(new Failure(data.failure.code, data.failure.message));
    else calls.get(data.id)?.resolve(data.result);
    calls.delete(data.id);
  });
  const on: Editor["on"] = (event, listener) => Object.assign(listeners, { [event]: listener });
  const call = (name: keyof ExtensionCalls, ...args: unknown[]) => {
    const answer = Promise.withResolvers();
    calls.set(++lastId, answer);
    port.postMessage({ id: lastId, name, args });
    return answer.promise;
  };
  return new Proxy({} as ExtensionCalls & Editor, {
    get: (_, name: keyof ExtensionCalls | "on") => (name === "on" ? on : call.bind(null, name)),
  });
}

/** VS Code styles a webview's plain elements, and takes a press on any link for itself. */
function claimDocument() {
  document.getElementById("_defaultStyles")?.remove();
  document.documentElement.dataset.host = "editor";
  document.addEventListener("click", ({ target }) => {
    const address = (target as Element).closest("a[href^='#/']")?.getAttribute("href");
    if (address) location.hash = address;
  });
}

export async function editorHost(): Promise<Host> {
  claimDocument();
  const listeners: Listeners = {};
  const extension = reachExtension(listeners);
  const { remembered, address, autoResume } = await extension.start();
  location.hash = address;
  addEventListener("hashchange", () => extension.noteAddress(location.hash));
  return {
    name: "tieline-vscode",
    autoResume,
    editor: extension,
    isDark: () => !document.body.dataset.vscodeThemeKind?.endsWith("light"),

    onThemeChange(listener) {
      const observer = new MutationObserver(listener);
      observer.observe(document.body, { attributeFilter: ["data-vscode-theme-kind"] });
      return () => observer.disconnect();
    },

    // A webview's files come from another origin, from which no worker starts.
    startWorker: async (url) => new Worker(URL.createObjectURL(await (await fetch(url)).blob())),

    async connect(onMessage, onClose) {
      Object.assign(listeners, { message: onMessage, closed: onClose });
      return { workspace: await extension.connect(), send: extension.send, close: extension.disconnect };
    },

    recall: <T>(key: string) => remembered[key] as T | undefined,

    remember(key, value) {
      remembered[key] = value;
      extension.remember(key, value);
      return true;
    },

    saveExport: extension.saveExport,
    importFile: extension.importFile,
    importOver: extension.importOver,
    allowNotifications: async () => true,
    notify: (title, body, onClick) => extension.notify(title, body).then((isWanted) => isWanted && onClick()),
  };
}
