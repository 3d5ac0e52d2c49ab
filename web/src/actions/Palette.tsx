import { MessageSquare } from "lucide-react";
import { useState } from "react";
import { useQuery, useSettled } from "../hub/queries";
import { type Option, useOptions } from "../parts/Options";
import { SearchDialog } from "../parts/SearchDialog";
import { attempt, closeDialog, go, showDialog, useView } from "../state/view";
import { baseName, titleOf } from "../text/format";
import { allCommands, keyOf, shortcut } from "./commands";

function Palette() {
  const [query, setQuery] = useState("");
  const words = query.toLowerCase().split(/\s+/);
  const matches = ({ label }: Option) => words.every((word) => label.toLowerCase().includes(word));
  const searchTerm = useSettled(query.trim()) || undefined;
  const { data } = useQuery("thread/list", { searchTerm, sortKey: "recency_at", limit: 8 });

  const commands = allCommands().map((command) => ({ ...command, keys: command.key && shortcut(command.key) }));
  const threads = (data?.data ?? []).map((thread) => ({
    label: titleOf(thread),
    hint: baseName(thread.cwd),
    icon: MessageSquare,
    run: () => go("thread", thread.id),
  }));
  const options = (query ? [...commands, ...threads] : [...threads.slice(0, 4), ...commands])
    .filter(matches)
    .map((option) => ({
      ...option,
      run() {
        closeDialog();
        // The page behind takes no focus until the palette has gone.
        setTimeout(() => attempt(option.run));
      },
    }));
  return (
    <SearchDialog
      title="Command palette"
      label="Command or thread"
      placeholder="Run a command, or go to a thread"
      text={query}
      setText={setQuery}
      options={useOptions("Commands and threads", options, query)}
      nothing="Nothing matches."
    />
  );
}

export const showPalette = () => showDialog(<Palette />);

export function takeShortcut(event: KeyboardEvent) {
  const key = keyOf(event);
  if (!key || event.defaultPrevented || (useView.getState().dialog && key !== "k")) return;
  const run = key === "k" ? showPalette : allCommands().find((command) => command.key === key)?.run;
  if (!run) return;
  event.preventDefault();
  attempt(run);
}
