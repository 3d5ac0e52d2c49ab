import { Failure, lostConnection } from "../hub/failure";
import type { Host } from "./host";
import type { Workspace } from "./workspace";

/** A URL that `tieline ui` opened itself has a ticket in place of the token. */
async function takeTokenFromAddress() {
  const query = new URLSearchParams(location.search);
  const ticket = query.get("ticket");
  const traded = ticket ? await reach("/token", { method: "POST", body: ticket }).catch(() => null) : null;
  const token = (await traded?.text()) ?? query.get("token");
  if (token) localStorage.setItem("token", token);
  history.replaceState(null, "", `/${location.hash}`);
}

/** Read each time, so that an open tab picks up the token of a server that was started again. */
const token = () => localStorage.getItem("token") ?? "";

const expired = () => new Failure("token-expired", "Open the URL that `tieline ui` printed last.");

async function reach(path: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(path, init).catch(() => {
    throw new Failure("server-stopped", "`tieline ui` is not running. Start it again, and this page reconnects.");
  });
  if (response.status === 401) throw expired();
  if (!response.ok) throw new Failure("refused", await response.text());
  return response;
}

/** Another program may have the port by now, so the server first proves that it knows the token. */
async function request(path: string, init?: RequestInit): Promise<Response> {
  const challenge = crypto.randomUUID();
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(`${challenge} ${token()}`));
  const proof = Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, "0")).join("");
  if ((await (await reach(`/proof?${challenge}`)).text()) !== proof) throw expired();
  return reach(path, { ...init, headers: { authorization: `Bearer ${token()}` } });
}

function pickFile(): Promise<File | undefined> {
  return new Promise((resolve) => {
    const input = Object.assign(document.createElement("input"), { type: "file" });
    input.onchange = input.oncancel = () => resolve(input.files?.[0]);
    input.click();
  });
}

export async function browserHost(): Promise<Host> {
  await takeTokenFromAddress();
  const darkness = matchMedia("(prefers-color-scheme: dark)");
  let picked: File | undefined;
  const upload = async (path: string) =>
    picked ? (await request(path, { method: "POST", body: picked })).json() : null;

  return {
    name: "tieline-web",
    autoResume: "mappedOrLatest",
    // Chromium skips a list's `change` event if its `matches` was read since the change, so ask another list.
    isDark: () => matchMedia(darkness.media).matches,

    onThemeChange(listener) {
      darkness.addEventListener("change", listener);
      return () => darkness.removeEventListener("change", listener);
    },

    startWorker: async (url) => new Worker(url, { type: "module" }),

    async connect(onMessage, onClose) {
      const workspace: Workspace = await (await request("/workspace")).json();
      const socket = new WebSocket(`ws://${location.host}/socket`, ["tieline", token()]);
      await new Promise((resolve, reject) => {
        socket.onopen = resolve;
        socket.onclose = () => reject(lostConnection());
      });
      socket.onmessage = (event) => onMessage(event.data);
      socket.onclose = onClose;
      return { workspace, send: (message) => socket.send(message), close: () => socket.close() };
    },

    recall: (key) => JSON.parse(localStorage.getItem(`page.${key}`) ?? "null") ?? undefined,

    remember(key, value) {
      try {
        if (value === undefined) localStorage.removeItem(`page.${key}`);
        else localStorage.setItem(`page.${key}`, JSON.stringify(value));
        return true;
      } catch {
        return false;
      }
    },

    async saveExport(params, fileName) {
      const response = await request("/export", { method: "POST", body: JSON.stringify(params) });
      const href = URL.createObjectURL(await response.blob());
      Object.assign(document.createElement("a"), { href, download: fileName }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      return decodeURIComponent(response.headers.get("tieline-warning")?.replaceAll("+", " ") ?? "");
    },

    async importFile() {
      picked = await pickFile();
      return upload("/import");
    },

    importOver: () => upload("/import?replace"),

    allowNotifications: async () => "Notification" in window && (await Notification.requestPermission()) === "granted",

    notify(title, body, onClick) {
      // The tag makes one notification of those that several tabs send.
      new Notification(title, { body, tag: title }).onclick = () => {
        window.focus();
        onClick();
      };
    },
  };
}
