import { File, Search } from "lucide-react";
import { useState } from "react";
import { useWorkspace } from "../hub/connection";
import { useQuery, useSettled } from "../hub/queries";
import { Dialog } from "../parts/Dialog";
import { useOptions } from "../parts/Options";
import { closeDialog, showDialog, showPanel } from "../state/view";
import { baseName } from "../text/format";

function QuickOpen() {
  const [typed, setTyped] = useState("");
  const roots = useWorkspace().roots.map((root) => root.path);
  const [, name = "", line] = /^(.*?)(?::(\d*))?$/.exec(typed.trim()) ?? [];
  const query = useSettled(name, 80);
  const { data, isStale } = useQuery("fuzzyFileSearch", query ? { query, roots } : null);
  const files = (data?.files ?? []).filter((file) => file.match_type === "file");
  const options = files.map(({ root, path, file_name }) => ({
    label: file_name,
    hint: roots.length > 1 ? `${baseName(root)}/${path}` : path,
    icon: File,
    run() {
      closeDialog();
      showPanel({ kind: "file", path: `${root}/${path}`, line: Number(line) || undefined });
    },
  }));
  const { list, takeKey, aria } = useOptions("Files", options, query);
  return (
    <Dialog title="Open a file" size="bare">
      <div className="palette-input">
        <Search />
        <input
          aria-label="File name"
          placeholder="Part of a file's name, and :12 for a line"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
          onKeyDown={takeKey}
          {...aria}
        />
      </div>
      {list || (data && !isStale && <p className="empty">No file matches.</p>)}
    </Dialog>
  );
}

export const showQuickOpen = () => showDialog(<QuickOpen />);
