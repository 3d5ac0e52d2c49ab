// Where the panels join the page. Each loads when it is first shown.

import { Diamond, Wrench } from "lucide-react";
import { lazy, Suspense, useEffect } from "react";
import { host } from "../host";
import { IconButton } from "../parts/buttons";
import { Guard } from "../parts/Guard";
import { Menu } from "../parts/Menu";
import { showPanel, useView } from "../state/view";
import { COMMIT, FILES, runningIn, runOrStop, TERMINAL, workbenchCommands } from "./commands";
import { useBench, useHabits } from "./state";

const Terminals = lazy(() => import("../terminal/Terminals"));
const Microphone = lazy(() => import("../voice/Microphone"));

/** The top bar's buttons, which fold into a menu where there is little room. */
export function Tools({ cwd, model }: { cwd: string; model?: string }) {
  useEffect(() => {
    useBench.setState({ cwd, model });
    return () => useBench.setState({ cwd: undefined, model: undefined });
  }, [cwd, model]);
  const running = useBench(({ terminals }) => runningIn(cwd, terminals));
  const [kind, showsTerminal] = [useView((view) => view.panel?.kind), useHabits((habits) => habits.showsTerminal)];
  const toggles = [
    [TERMINAL, showsTerminal],
    [FILES, kind === "files" || kind === "file"],
    [COMMIT, kind === "commit"],
  ] as const;
  const project = runOrStop(running);
  return (
    <>
      <div className="tools">
        <IconButton icon={project.icon} label={project.label} className={running && "running"} run={project.run} />
        {toggles
          .filter(([tool]) => !host.editor || tool === COMMIT)
          .map(([{ icon, label, run }, isOn]) => (
            <IconButton key={label} icon={icon} label={label} aria-pressed={isOn} run={run} />
          ))}
      </div>
      <Menu label="Workspace" className="icon-button tools-menu" entries={workbenchCommands}>
        <Wrench />
      </Menu>
    </>
  );
}

export function TerminalDrawer() {
  const [isShown, hasAny] = [
    useHabits((habits) => habits.showsTerminal),
    useBench(({ terminals }) => terminals.length > 0),
  ];
  return (
    <Guard>
      <Suspense>{isShown && hasAny && <Terminals />}</Suspense>
    </Guard>
  );
}

export function Dictation({ draftKey }: { draftKey: string }) {
  return (
    <Suspense>{useHabits((habits) => habits.dictates) && <Microphone key={draftKey} draftKey={draftKey} />}</Suspense>
  );
}

/** A row's key starts with the id of its turn. */
export function ExplainMark({ rowKey, item }: { rowKey: string; item: string }) {
  const explain = () => showPanel({ kind: "explain", turn: rowKey.split("/", 1)[0] ?? "", item });
  return <IconButton icon={Diamond} label="Explain" className="explain-mark" run={explain} />;
}
