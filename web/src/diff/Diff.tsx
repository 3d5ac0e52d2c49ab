import { ChevronRight, Columns2, MessageSquarePlus } from "lucide-react";
import { Fragment, useContext, useMemo, useState } from "react";
import { host } from "../host";
import { Button, IconButton } from "../parts/buttons";
import { isComposing } from "../parts/Options";
import { counted, relativeTo } from "../text/format";
import { languageOf, useHighlighter } from "../text/highlight";
import { FileLink, Folder } from "../text/Link";
import { LONGEST_LINE, LongLine } from "../text/LongLine";
import { resolve } from "../text/links";
import { type DiffLine, type FileDiff, parsePatch } from "./patch";

const MORE_LINES = 1000;
const FILES_OPEN_AT_FIRST = 20;
const SIGNS = { added: "+", removed: "−", same: "", gap: "" };

export type OnComment = (path: string, line: DiffLine, comment: string) => void;

interface Props {
  file: FileDiff;
  firstLines?: number;
  startsOpen?: boolean;
  /** What happened to the file, in a word. */
  lead?: string;
  onComment?: OnComment;
}

function CommentBox({ done }: { done(comment: string): void }) {
  const [comment, setComment] = useState("");
  return (
    <div className="comment">
      <input
        autoFocus
        aria-label="Comment"
        placeholder="What should change here?"
        value={comment}
        onChange={(event) => setComment(event.target.value)}
        onKeyDown={(event) => {
          if (isComposing(event) || !["Enter", "Escape"].includes(event.key)) return;
          event.preventDefault();
          done(event.key === "Enter" ? comment : "");
        }}
      />
      <Button run={() => done(comment)}>{comment ? "Add to message" : "Cancel"}</Button>
    </div>
  );
}

function Lines({ file, firstLines = 300, onComment }: Props) {
  const [count, setCount] = useState(firstLines);
  const [commenting, setCommenting] = useState<number>();
  const lines = file.lines.slice(0, count);
  const highlighted = useHighlighter(lines.map((line) => line.text).join("\n"), languageOf(file.path));
  const hidden = file.lines.length - lines.length;
  return (
    <div className="diff-lines">
      {lines.map((line, index) => (
        <Fragment key={index}>
          <div className={`line ${line.kind}`}>
            {onComment && line.number ? (
              <button
                type="button"
                className="number"
                aria-label={`Comment on ${line.kind === "removed" ? "removed " : ""}line ${line.number}`}
                onClick={() => setCommenting(index)}
              >
                <span>{line.number}</span>
                <MessageSquarePlus />
              </button>
            ) : (
              <span className="number">{line.number ?? "⋯"}</span>
            )}
            <span className="sign">{SIGNS[line.kind]}</span>
            <span className="text">
              {line.text.length > LONGEST_LINE ? <LongLine text={line.text} /> : highlighted(line.text, index)}
            </span>
          </div>
          {commenting === index && (
            <CommentBox
              done={(comment) => {
                setCommenting(undefined);
                if (comment.trim()) onComment?.(file.path, line, comment);
              }}
            />
          )}
        </Fragment>
      ))}
      {hidden > 0 && (
        <button type="button" className="more" onClick={() => setCount(count + MORE_LINES)}>
          Show {counted(Math.min(hidden, MORE_LINES), "more line")}
        </button>
      )}
    </div>
  );
}

export function Diff(props: Props) {
  const { file, lead, startsOpen = true } = props;
  const [isOpen, setOpen] = useState(startsOpen);
  const folder = useContext(Folder);
  const name = relativeTo(folder, file.path);
  const compare = () => host.editor?.openDiff({ ...file, path: resolve(folder, file.path) });
  const count = (kind: DiffLine["kind"]) => file.lines.filter((line) => line.kind === kind).length;
  return (
    <div className="card diff">
      <div className="card-head">
        <button
          type="button"
          className="fold"
          aria-expanded={isOpen}
          aria-label={`${lead ?? "Changes to"} ${name}`}
          onClick={() => setOpen(!isOpen)}
        >
          <ChevronRight className="chevron" />
          {lead}
        </button>
        <FileLink path={file.path} line={file.lines.find((line) => line.kind !== "same")?.number}>
          {name}
        </FileLink>
        <span className="tally">
          {count("added") > 0 && <span className="good">+{count("added")}</span>}
          {count("removed") > 0 && <span className="bad">−{count("removed")}</span>}
          {file.lines.length === 0 && "No text to show"}
        </span>
        {host.editor && file.lines.length > 0 && (
          <IconButton icon={Columns2} label="Open in the diff editor" className="compare-sides" run={compare} />
        )}
      </div>
      {isOpen && file.lines.length > 0 && <Lines {...props} />}
    </div>
  );
}

export function Patch({ patch, onComment }: { patch: string; onComment?: OnComment }) {
  const files = useMemo(() => parsePatch(patch), [patch]);
  return files.map((file, index) => (
    <Diff key={`${index} ${file.path}`} file={file} startsOpen={index < FILES_OPEN_AT_FIRST} onComment={onComment} />
  ));
}
