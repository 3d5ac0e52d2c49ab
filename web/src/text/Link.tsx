import { ImageOff } from "lucide-react";
import { createContext, type ReactNode, useContext } from "react";
import { host } from "../host";
import { call } from "../hub/connection";
import { useLoaded } from "../hub/queries";
import { Dialog } from "../parts/Dialog";
import type { FileContent } from "../protocol";
import { attempt, showDialog, showPanel } from "../state/view";
import { type FileLocation, resolve, targetOf } from "./links";

/** The folder that relative paths start from. */
export const Folder = createContext("");

export function FileLink({ children, ...location }: FileLocation & { children: ReactNode }) {
  const path = resolve(useContext(Folder), location.path);
  const open = () => host.editor?.openFile({ ...location, path }) ?? showPanel({ ...location, kind: "file", path });
  return (
    <button type="button" className="link" title={path} onClick={() => attempt(open)}>
      {children}
    </button>
  );
}

export function Link({ href, children }: { href: string; children: ReactNode }) {
  const target = targetOf(href);
  if (target.kind === "none") return children;
  if (target.kind === "file") return <FileLink {...target}>{children}</FileLink>;
  return (
    <a href={target.url} title={target.url} target="_blank" rel="noreferrer noopener">
      {children}
    </a>
  );
}

const IMAGE_KEPT_MS = 15_000;
const images = new Map<string, Promise<FileContent>>();
let lastRead: Promise<unknown> = Promise.resolve();

/** One at a time, because the hub drops a client for which too much is waiting. */
function readImage(path: string): Promise<FileContent> {
  const known = images.get(path);
  if (known) return known;
  const reading = lastRead.then(() => call("tieline/file/read", { path, imageOnly: true }));
  const forget = () => images.delete(path);
  lastRead = reading.then(() => setTimeout(forget, IMAGE_KEPT_MS), forget);
  images.set(path, reading);
  return reading;
}

/** An image from the conversation or the disk. One from the web is only a link, because loading it would tell its server. */
export function Picture({ source, label }: { source: string; label: string }) {
  const [target, folder] = [targetOf(source), useContext(Folder)];
  const path = target.kind === "file" && resolve(folder, target.path);
  const { data } = useLoaded(path ? () => readImage(path) : null, path);
  const url = source.startsWith("data:image/") ? source : data?.type === "image" ? data.url : undefined;
  if (!url) {
    return (
      <Link href={source}>
        <span className="chip">
          <ImageOff /> {label || "Image"} {target.kind === "web" && `· ${URL.parse(target.url)?.host ?? ""}`}
        </span>
      </Link>
    );
  }
  const image = <img src={url} alt={label || "Image"} />;
  const enlarged = (
    <Dialog title={label || "Image"} size="wide">
      {image}
    </Dialog>
  );
  return (
    <button type="button" className="picture" onClick={() => showDialog(enlarged)}>
      {image}
    </button>
  );
}
