import { ChevronRight, File } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useMemo, useRef, useState } from "react";
import { VList, type VListHandle } from "virtua";
import { create } from "zustand";
import { call, useWorkspace } from "../hub/connection";
import { Failure } from "../hub/failure";
import { useLoaded } from "../hub/queries";
import type { Change, FolderListing } from "../protocol";
import { useDiskVersion } from "../workbench/state";
import { placeOf } from "./buffers";

const ROW_PIXELS = 26;
const MARKS = {
  create: ["A", "good", "Added"],
  modify: ["M", "warn", "Modified"],
  delete: ["D", "bad", "Deleted"],
} as const;

interface Row {
  kind: "folder" | "file" | "note";
  path: string;
  name: string;
  depth: number;
}

/** The folders that the user has opened or closed. A root is open at first. */
const useUnfolded = create<Record<string, boolean>>(() => ({}));

/** What git says of each changed file, and of each folder above one. */
async function readMarks(roots: string[]): Promise<Map<string, Change>> {
  const marks = new Map<string, Change>();
  for (const status of await Promise.all(roots.map((cwd) => call("tieline/git/status", { cwd }).catch(() => null)))) {
    for (const { path, change } of status?.files ?? []) {
      marks.set(`${status?.root}/${path}`, change);
      for (let end = path.indexOf("/"); end > 0; end = path.indexOf("/", end + 1))
        marks.set(`${status?.root}/${path.slice(0, end)}`, "modify");
    }
  }
  return marks;
}

type Listings = Map<string, FolderListing | Failure>;
const known = new Map<string, { diskVersion: number; listing: Promise<FolderListing | Failure> }>();

/** One at a time, because a listing can take megabytes. */
async function readFolders(paths: string[], diskVersion: number): Promise<Listings> {
  const listings: Listings = new Map();
  for (const path of paths) {
    let entry = known.get(path);
    if (entry?.diskVersion !== diskVersion || (await entry.listing) instanceof Failure)
      entry = { diskVersion, listing: call("tieline/file/list", { place: placeOf(path) }).catch(Failure.of) };
    known.set(path, entry);
    listings.set(path, await entry.listing);
  }
  return listings;
}

function addRows(rows: Row[], folder: string, depth: number, listings: Listings | undefined) {
  const listing = listings?.get(folder);
  const note = (name: string) => rows.push({ kind: "note", path: `${folder}/`, name, depth });
  if (!listing) return;
  if (listing instanceof Failure) return void note(listing.message);
  for (const name of listing.folders) {
    rows.push({ kind: "folder", path: `${folder}/${name}`, name, depth });
    addRows(rows, `${folder}/${name}`, depth + 1, listings);
  }
  for (const name of listing.files) rows.push({ kind: "file", path: `${folder}/${name}`, name, depth });
  if (listing.truncated) note("It has more than can be listed.");
  if (listing.folders.length + listing.files.length === 0) note("Empty");
}

export function Tree({ shown, open }: { shown?: string; open(path: string): void }) {
  const [{ roots }, diskVersion, id, list] = [useWorkspace(), useDiskVersion(), useId(), useRef<VListHandle>(null)];
  const rootPaths = roots.map((root) => root.path);
  const unfolded = { ...Object.fromEntries(rootPaths.map((path) => [path, true])), ...useUnfolded() };
  const paths = Object.keys(unfolded).filter((path) => unfolded[path]);
  const { data: listings } = useLoaded(() => readFolders(paths, diskVersion), paths, diskVersion);
  const { data: marks } = useLoaded(() => readMarks(rootPaths), rootPaths, diskVersion);
  const [cursor, setCursor] = useState(0);
  const rows = useMemo(() => {
    const rows: Row[] = [];
    for (const { name, path } of roots) {
      if (roots.length > 1) rows.push({ kind: "folder", path, name, depth: 0 });
      addRows(rows, path, roots.length > 1 ? 1 : 0, listings);
    }
    return rows;
  }, [roots, listings]);

  useEffect(() => {
    const root = roots.find(({ path }) => shown?.startsWith(`${path}/`))?.path;
    for (let end = root?.length ?? -1; shown && end > 0; end = shown.indexOf("/", end + 1))
      useUnfolded.setState({ [shown.slice(0, end)]: true });
  }, [shown, roots]);

  function press({ kind, path }: Row) {
    if (kind === "file") open(path);
    if (kind === "folder") useUnfolded.setState({ [path]: !unfolded[path] });
  }
  function onKeyDown(event: KeyboardEvent) {
    const row = rows[cursor];
    if (!row) return;
    const isOpen = Boolean(unfolded[row.path]);
    const parent = () => rows.findLastIndex(({ depth }, index) => index < cursor && depth < row.depth);
    const next = { ArrowDown: cursor + 1, ArrowUp: cursor - 1, ArrowRight: cursor + 1, Home: 0, End: rows.length - 1 }[
      event.key
    ];
    if (["Enter", " ", row.kind === "folder" && (isOpen ? "ArrowLeft" : "ArrowRight")].includes(event.key)) press(row);
    else if (next !== undefined || event.key === "ArrowLeft") {
      const index = Math.max(0, Math.min(next ?? parent(), rows.length - 1));
      setCursor(index);
      list.current?.scrollToIndex(index, { align: "nearest" });
    } else return;
    event.preventDefault();
  }
  return (
    <VList
      ref={list}
      data={rows}
      itemSize={ROW_PIXELS}
      keepMounted={cursor < rows.length ? [cursor] : []}
      className="tree"
      role="tree"
      aria-label="Files"
      aria-activedescendant={cursor < rows.length ? `${id}-${cursor}` : undefined}
      tabIndex={0}
      onKeyDown={onKeyDown}
    >
      {(row, index) => {
        const change = marks?.get(row.path);
        const [letter, colour, word] = change ? MARKS[change] : [];
        return (
          // biome-ignore lint/a11y: the tree has the focus, and takes the keys for its rows.
          <div
            key={row.path}
            id={`${id}-${index}`}
            role="treeitem"
            data-kind={row.kind}
            title={row.name}
            style={{ paddingLeft: 6 + 12 * row.depth }}
            aria-level={row.depth + 1}
            aria-expanded={row.kind === "folder" ? Boolean(unfolded[row.path]) : undefined}
            aria-selected={row.path === shown}
            data-cursor={index === cursor || undefined}
            onClick={() => {
              setCursor(index);
              press(row);
            }}
          >
            {row.kind === "folder" && <ChevronRight className="chevron" />}
            {row.kind === "file" && <File />}
            <span className="clipped">{row.name}</span>
            {change && (
              <span className={`git-mark ${colour}`} role="img" aria-label={word}>
                {row.kind === "folder" ? "•" : letter}
              </span>
            )}
          </div>
        );
      }}
    </VList>
  );
}
