// The access that an agent asks for, in words.

import type { GrantPlace, Permissions } from "../protocol";
import { CodeBlock } from "../text/CodeBlock";
import { revealed } from "../text/format";

const VERBS: Record<string, string> = { read: "Read", write: "Write in" };
const PLACES: Record<string, string> = {
  root: "the whole disk",
  minimal: "the system's own files",
  project_roots: "the project",
  tmpdir: "$TMPDIR",
  slash_tmp: "/tmp",
};

function nameOf(place: GrantPlace): string {
  if (place.type !== "special") return place.type === "path" ? place.path : place.pattern;
  const { kind, path, subpath } = place.value;
  return [path ?? PLACES[kind] ?? kind, subpath].filter(Boolean).join("/");
}

export function Grant({ permissions: { network, fileSystem, ...others } }: { permissions: Permissions }) {
  // Codex gives a path both in a list and as an entry.
  const places = new Map(
    [
      ...(fileSystem?.read ?? []).map((path) => ["read", path] as const),
      ...(fileSystem?.write ?? []).map((path) => ["write", path] as const),
      ...(fileSystem?.entries ?? []).map(({ access, path }) => [access, nameOf(path)] as const),
    ].map((grant) => [grant.join(), grant]),
  );
  return (
    <>
      <ul className="grants" aria-label="Access">
        {network?.enabled && <li>Use the network</li>}
        {[...places].map(([key, [access, place]]) => (
          <li key={key}>
            {VERBS[access] ?? "Stay out of"} <code>{revealed(place)}</code>
          </li>
        ))}
      </ul>
      {Object.values(others).some(Boolean) && <CodeBlock code={JSON.stringify(others, null, 2)} language="json" />}
    </>
  );
}
