import type { Terminal } from "@xterm/xterm";
import { ArrowUpRight, ChevronDown, MessageSquarePlus, Play, Plus, Settings2, SquareTerminal, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { call, useConnection } from "../hub/connection";
import { Button, IconButton } from "../parts/buttons";
import { Grip } from "../parts/Grip";
import { Spinner } from "../parts/marks";
import { useIsDark } from "../parts/theme";
import type { TerminalInfo } from "../protocol";
import { addToOpenDraft } from "../state/drafts";
import { fenced } from "../text/format";
import { editRunCommands, runOrStop, runProject } from "../workbench/commands";
import { newTerminal, noteDiskChange, showTerminal, toggleTerminal, useBench, useHabits } from "../workbench/state";
import { attach, pageTheme } from "./session";
import "./terminal.css";

function Screen({ id }: { id: number }) {
  const [parent, epoch, isDark] = [useRef<HTMLDivElement>(null), useConnection((state) => state.epoch), useIsDark()];
  const [xterm, setXterm] = useState<Terminal>();
  const [hasSelection, setHasSelection] = useState(false);
  useEffect(() => {
    const { xterm, detach } = attach(id, parent.current as HTMLElement);
    xterm.onSelectionChange(() => setHasSelection(xterm.getSelection().trim() !== ""));
    // After a reload or a lost connection, the focus stays where it is.
    if (navigator.userActivation?.isActive) xterm.focus();
    setXterm(xterm);
    return detach;
  }, [id, epoch]);
  useEffect(() => {
    if (xterm) xterm.options.theme = pageTheme();
  }, [xterm, isDark]);
  function sendSelection() {
    addToOpenDraft(fenced(xterm?.getSelection().trimEnd() ?? ""));
    xterm?.clearSelection();
  }
  return (
    <div className="terminal-screen" onBlurCapture={noteDiskChange}>
      <div ref={parent} />
      {hasSelection && (
        <Button run={sendSelection}>
          <MessageSquarePlus /> Add to message
        </Button>
      )}
    </div>
  );
}

function RunControls({ terminal }: { terminal: TerminalInfo }) {
  const { url, exitCode, canStop, isStopping } = terminal.run ?? {};
  const stop = runOrStop(terminal);
  return (
    <div className="run-controls">
      {url && canStop && (
        <a href={url} target="_blank" rel="noreferrer noopener">
          <span className="clipped">{url.replace(/^https?:\/\/|\/$/g, "")}</span> <ArrowUpRight />
        </a>
      )}
      {isStopping && <Spinner label="Stopping" />}
      {!canStop && (
        <span className={`badge ${exitCode && exitCode < 128 ? "bad" : ""}`}>
          {exitCode && exitCode < 128 ? `Exit ${exitCode}` : "Ended"}
        </span>
      )}
      {canStop ? (
        <IconButton icon={stop.icon} label={stop.label} className="running" run={stop.run} />
      ) : (
        <>
          <IconButton icon={Play} label="Run again" run={() => runProject(terminal.cwd)} />
          <IconButton icon={Settings2} label="Change the run command" run={() => editRunCommands(terminal.cwd)} />
        </>
      )}
    </div>
  );
}

export default function Terminals() {
  const [terminals, { terminal, terminalHeight }] = [useBench((bench) => bench.terminals), useHabits()];
  const shown = terminals.find(({ id }) => id === terminal) ?? terminals.at(-1);
  const shells = terminals.filter(({ run }) => !run);
  return (
    <section className="terminals" aria-label="Terminal" style={{ height: terminalHeight }}>
      <Grip
        label="Resize the terminal"
        edge="top"
        size={terminalHeight}
        resize={(terminalHeight) => useHabits.setState({ terminalHeight })}
      />
      <div className="tab-bar">
        <div className="tabs">
          {terminals.map((each) => {
            const name = shells.indexOf(each) > 0 ? `${each.title} ${shells.indexOf(each) + 1}` : each.title;
            const close = () => call("tieline/terminal/send", { terminal: each.id, action: { type: "close" } });
            return (
              <div key={each.id} className="tab" data-shown={each === shown || undefined}>
                <Button className="" title={each.cwd} aria-current={each === shown} run={() => showTerminal(each.id)}>
                  {each.run ? <Play className={each.run.canStop ? "good" : ""} /> : <SquareTerminal />}
                  <span className="clipped">{name}</span>
                </Button>
                <IconButton icon={X} label={`Close ${name}`} run={close} />
              </div>
            );
          })}
        </div>
        <IconButton icon={Plus} label="New terminal" run={newTerminal} />
        <span className="spacer" />
        {shown?.run && <RunControls terminal={shown} />}
        <IconButton icon={ChevronDown} label="Hide the terminal" run={toggleTerminal} />
      </div>
      {shown && <Screen key={shown.id} id={shown.id} />}
    </section>
  );
}
