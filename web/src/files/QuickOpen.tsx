import { File } from "lucide-react";
import { useState } from "react";
import { useWorkspace } from "../hub/connection";
import { useQuery, useSettled } from "../hub/queries";
import { useOptions } from "../parts/Options";
import { SearchDialog } from "../parts/SearchDialog";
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
  return (
    <SearchDialog
      title="Open a file"
      label="File name"
      placeholder="Part of a file's name, and :12 for a line"
      text={typed}
      setText={setTyped}
      options={useOptions("Files", options, query)}
      nothing={data && !isStale ? "No file matches." : undefined}
    />
  );
}

export const showQuickOpen = () => showDialog(<QuickOpen />);
