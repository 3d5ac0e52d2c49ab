import type { AccountKind } from "../protocol";

export const titleOf = (thread: { name?: string | null; preview: string }) =>
  thread.name || thread.preview.split("\n", 1)[0]?.slice(0, 200) || "New thread";

export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1) || path;
export const relativeTo = (folder: string, path: string) =>
  path.startsWith(`${folder}/`) ? path.slice(folder.length + 1) : path;
export const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const counted = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
export const compact = (count: number) => COMPACT.format(count);

export function size(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1000)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (seconds < 60) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m ${seconds % 60}s`;
  return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

export function age(unixSeconds: number): string {
  const minutes = Math.floor((Date.now() / 1000 - unixSeconds) / 60);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h`;
  if (minutes < 30 * 24 * 60) return `${Math.floor(minutes / (24 * 60))}d`;
  return new Date(unixSeconds * 1000).toLocaleDateString(undefined, { month: "short", year: "numeric" });
}

export const PAYERS: Record<AccountKind, string> = {
  subscription: "Subscription",
  apiKey: "API key",
  cloudProvider: "Cloud provider",
  endpoint: "Own endpoint",
  unknown: "",
};

/** A code block that no backticks in `text` can end. */
export function fenced(text: string, language = ""): string {
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), 3));
  return `${fence}${language}\n${text}\n${fence}\n`;
}

/** A piece of a shell's word in which nothing is expanded. */
const QUOTED = /'([^']*)'|"([^"\\$`]*(?:\\["\\$`][^"\\$`]*)*)"|([\w./-])/g;
const WRAPPED = new RegExp(`^(?:(?:/usr)?/bin/)?(?:ba|z)?sh -l?c ((?:${QUOTED.source})+)$`);

/** A command without the `bash -lc '…'` that Codex wraps it in, where that can be taken off exactly. */
export function bareCommand(command: string): string {
  const word = WRAPPED.exec(command)?.[1];
  return (
    word?.replace(QUOTED, (_, single, double, bare) => single ?? bare ?? double.replace(/\\(.)/g, "$1")) ?? command
  );
}

/** Spells out what could hide part of a command: characters that do not show or that reorder it, and long blanks. */
export function revealed(command: string): string {
  return command
    .replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (sign) => `\\u{${sign.codePointAt(0)?.toString(16)}}`)
    .replace(/\s{3,}/g, (blank) =>
      blank.length > 60 || blank.split("\n").length > 3 ? `\n⟨${blank.length} blanks⟩\n` : blank,
    );
}
