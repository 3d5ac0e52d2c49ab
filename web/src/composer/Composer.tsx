import { ArrowUp, Columns2, CornerDownRight, ImagePlus, ListEnd, NotebookText, Plus, Square, X } from "lucide-react";
import { type KeyboardEvent, useLayoutEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { shortcut } from "../actions/commands";
import { sendToBoth } from "../actions/jobs";
import { Failure } from "../hub/failure";
import { Button, IconButton } from "../parts/buttons";
import { type Choice, Menu } from "../parts/Menu";
import { isComposing, useOptions } from "../parts/Options";
import type { UserInput } from "../protocol";
import { findModel, lacksOf, useAgents, useHasAgent } from "../state/agents";
import { asInput, clearDraft, type Draft, draftOf, setDraft, useDraft } from "../state/drafts";
import { attempt } from "../state/view";
import { Dictation } from "../workbench/Tools";
import { attachImages, IMAGE_TYPES, useDroppedImages } from "./images";
import { type Choosing, Pickers } from "./pickers";
import { useSkills, useSuggestions } from "./suggestions";
import { showTemplates } from "./Templates";
import { WorkspaceSync } from "./WorkspaceSync";

interface Props {
  draftKey: string;
  cwd: string;
  agent?: string;
  /** Absent until the thread's settings are known. */
  choosing?: Choosing;
  send(input: UserInput[]): Promise<unknown>;
  /** Present while a turn runs. */
  running?: { steer(input: UserInput[]): Promise<unknown>; stop(): unknown };
}

/** Enter on a phone's keyboard is for new lines, and focus would bring that keyboard up. */
const IS_TOUCH = matchMedia("(pointer: coarse)").matches;

/** Empties the draft first, so that a second press sends nothing. If sending fails, it is put back. */
async function submitDraft(key: string, deliver: (draft: Draft) => Promise<unknown>) {
  const draft = draftOf(key);
  if (asInput(draft).length === 0) return;
  clearDraft(key);
  if (await attempt(() => deliver(draft))) return;
  const since = draftOf(key);
  setDraft(key, {
    text: [draft.text, since.text].filter(Boolean).join("\n\n"),
    images: [...draft.images, ...since.images],
  });
}

export function Composer({ draftKey, cwd, agent, choosing, send, running }: Props) {
  const { text, images } = useDraft(draftKey);
  const [box, filePicker] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLInputElement>(null)];
  const [caret, setCaret] = useState(0);
  const [dismissed, setDismissed] = useState<string>();
  const hasBoth = [useHasAgent("claude"), useHasAgent("codex")].every(Boolean);
  const isDropping = useDroppedImages(draftKey);
  const chosenAgent = useAgents(({ agents }) => findModel(agents, choosing?.choices.model ?? "")?.agent ?? agent);
  const lacks = lacksOf(chosenAgent);
  const steer = lacks.includes("steering") ? undefined : running?.steer;
  const hasContent = text.trim() !== "" || images.length > 0;

  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "auto";
    if (text) box.current.style.height = `${box.current.scrollHeight}px`;
  }, [text, box]);

  function replace(length: number, inserted: string) {
    const start = text.slice(0, caret - length) + inserted;
    flushSync(() => setDraft(draftKey, { text: start + text.slice(caret) }));
    box.current?.setSelectionRange(start.length, start.length);
    setCaret(start.length);
  }
  const [before, skills] = [text.slice(0, caret), useSkills(cwd, text)];
  const suggestions = useSuggestions({ cwd, before, replace, choosing }, skills);
  const { list, takeKey, aria } = useOptions("Suggestions", dismissed === text ? [] : suggestions, before);

  function submit(deliver: (input: UserInput[]) => Promise<unknown>) {
    submitDraft(draftKey, (draft) => {
      const skill = skills.find(({ name }) => draft.text.split(/\s/, 1)[0] === `/${name}`);
      if (!skill) return deliver(asInput(draft));
      return deliver([
        ...asInput({ ...draft, text: `$${draft.text.slice(1)}` }),
        { type: "skill", name: skill.name, path: skill.path },
      ]);
    });
  }

  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event) || takeKey(event)) return;
    if (event.key === "Escape" && list) setDismissed(text);
    else if (event.key === "Escape" && running) attempt(running.stop);
    else if (event.key === "Enter" && !event.shiftKey && !IS_TOUCH)
      submit(steer && (event.ctrlKey || event.metaKey) ? steer : send);
    else return;
    event.preventDefault();
  }

  function attach(files: FileList | null, event?: { preventDefault(): void }) {
    if (!files?.length) return;
    event?.preventDefault();
    attempt(() => attachImages(draftKey, [...files]));
  }

  function compare() {
    if (!text.trim() || images.length > 0)
      throw new Failure("refused", "Write the prompt first. Only text can go to both.");
    return submitDraft(draftKey, (draft) => sendToBoth(cwd, draft.text));
  }
  const extras = (): Choice[] => [
    ...(lacks.includes("images")
      ? []
      : [{ label: "Attach images", icon: ImagePlus, run: () => filePicker.current?.click() }]),
    { label: "Templates", icon: NotebookText, run: showTemplates },
    ...(hasBoth
      ? [
          {
            label: "Send to both, and compare",
            hint: "Claude Code and Codex, each in its own worktree",
            icon: Columns2,
            run: compare,
          },
        ]
      : []),
  ];

  return (
    <fieldset className="composer" aria-label="Composer">
      {isDropping && <p className="drop-note">Drop images to attach them</p>}
      {list}
      {images.length > 0 && (
        <div className="attachments">
          {images.map((url, index) => (
            <div key={index} className="thumbnail">
              <img src={url} alt={`Attachment ${index + 1}`} />
              <IconButton
                icon={X}
                label={`Remove attachment ${index + 1}`}
                run={() => setDraft(draftKey, { images: images.toSpliced(index, 1) })}
              />
            </div>
          ))}
        </div>
      )}
      <textarea
        ref={box}
        id="composer"
        rows={1}
        dir="auto"
        autoFocus={!IS_TOUCH}
        aria-label="Message"
        placeholder={
          running
            ? "Queue a follow-up, or steer"
            : IS_TOUCH
              ? "Ask anything"
              : "Ask anything. @ for files, / for commands"
        }
        value={text}
        onChange={({ target }) => {
          setDraft(draftKey, { text: target.value });
          setCaret(target.selectionStart);
        }}
        onSelect={({ currentTarget }) => setCaret(currentTarget.selectionStart)}
        onKeyDown={onKeyDown}
        onPaste={(event) =>
          event.clipboardData.types.includes("text/plain") || attach(event.clipboardData.files, event)
        }
        {...aria}
      />
      <div className="composer-bar">
        <Menu label="Add" entries={extras}>
          <Plus />
        </Menu>
        {choosing && <Pickers {...choosing} agent={agent} />}
        <WorkspaceSync agent={chosenAgent} cwd={cwd} />
        <span className="spacer" />
        <Dictation draftKey={draftKey} />
        {steer && hasContent && (
          <Button
            className="picker steer"
            title={`Add to the running turn (${shortcut("Enter")})`}
            run={() => submit(steer)}
          >
            <CornerDownRight /> <span className="roomy">Steer</span>
          </Button>
        )}
        {running && (
          <IconButton icon={Square} label="Stop" className={hasContent ? "stop" : "stop send"} run={running.stop} />
        )}
        {(hasContent || !running) && (
          <IconButton
            icon={running ? ListEnd : ArrowUp}
            label={running ? "Queue" : "Send"}
            className="send"
            disabled={!hasContent}
            run={() => submit(send)}
          />
        )}
      </div>
      <input
        ref={filePicker}
        type="file"
        hidden
        multiple
        accept={IMAGE_TYPES.join()}
        onChange={({ target }) => {
          attach(target.files);
          target.value = "";
        }}
      />
    </fieldset>
  );
}
