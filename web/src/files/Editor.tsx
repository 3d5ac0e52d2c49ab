import type { EditorState } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { Info } from "lucide-react";
import { useEffect, useLayoutEffect, useRef } from "react";
import { Diff } from "../diff/Diff";
import { parsePatch } from "../diff/patch";
import { useLoaded } from "../hub/queries";
import { Button } from "../parts/buttons";
import { Dialog } from "../parts/Dialog";
import { Loading, Problem } from "../parts/marks";
import { closeDialog, showDialog } from "../state/view";
import { baseName } from "../text/format";
import { Folder } from "../text/Link";
import type { FileLocation } from "../text/links";
import { useDiskVersion } from "../workbench/state";
import { change, forgetIfClean, isDirty, load, save, useBuffers } from "./buffers";

function Conflict({ path, version, hunks }: { path: string; version: string; hunks: string }) {
  const [file] = parsePatch(hunks, path);
  const closing = (work: () => Promise<unknown>) => () => {
    closeDialog();
    return work();
  };
  return (
    <Dialog title={`${baseName(path)} ${version ? "has changed on disk" : "was deleted"}`} size="wide">
      <p>Nothing was saved. This is what saving yours would do to the file as it is now.</p>
      <div className="preview" tabIndex={0}>
        <Folder value={path.slice(0, path.lastIndexOf("/"))}>{file && <Diff file={file} />}</Folder>
      </div>
      <footer>
        <Button run={closeDialog}>Keep editing</Button>
        {version && <Button run={closing(() => load(path, true))}>Discard mine</Button>}
        <Button className="button danger" run={closing(() => saveOrAsk(path, version))}>
          {version ? "Overwrite" : "Save it again"}
        </Button>
      </footer>
    </Dialog>
  );
}

export async function saveOrAsk(path: string, overwritten?: string) {
  const conflict = await save(path, overwritten);
  if (conflict) showDialog(<Conflict path={path} {...conflict} />);
}

function Text({ state, location }: { state: EditorState; location: FileLocation }) {
  const [element, view] = [useRef<HTMLDivElement>(null), useRef<EditorView>(null)];
  const { path } = location;
  useLayoutEffect(() => {
    // In a shadow root CodeMirror needs no <style> element, which the content security policy would refuse.
    const root = element.current?.shadowRoot ?? element.current?.attachShadow({ mode: "open" });
    const editor = new EditorView({
      root,
      parent: root,
      state: useBuffers.getState()[path]?.state,
      dispatchTransactions(transactions) {
        editor.update(transactions);
        change(path, { state: editor.state });
      },
    });
    // Escape frees Tab here, and must not close the panel.
    editor.dom.addEventListener("keydown", (event) => event.key === "Escape" && event.stopPropagation());
    view.current = editor;
    return () => editor.destroy();
  }, [path, element, view]);
  useLayoutEffect(() => {
    const [editor, latest] = [view.current, useBuffers.getState()[path]?.state ?? state];
    if (!editor || editor.state === latest) return;
    const { scrollTop } = editor.scrollDOM;
    editor.setState(latest);
    editor.scrollDOM.scrollTop = scrollTop;
  }, [state, path, view]);
  useEffect(() => {
    if (!view.current) return;
    const { doc, selection } = view.current.state;
    const line = location.line && doc.line(Math.min(location.line, doc.lines));
    const anchor = line ? Math.min(line.from + Math.max((location.column ?? 1) - 1, 0), line.to) : selection.main.head;
    view.current.dispatch({ selection: { anchor }, effects: EditorView.scrollIntoView(anchor, { y: "center" }) });
    // On a phone that would bring up the keyboard.
    if (!matchMedia("(pointer: coarse)").matches) view.current.focus();
  }, [location, view]);
  return <div ref={element} className="editor" />;
}

export function Editor({ location }: { location: FileLocation }) {
  const { path } = location;
  const buffer = useBuffers((buffers) => buffers[path]);
  const { failure } = useLoaded(() => load(path), path, useDiskVersion());
  useEffect(() => () => forgetIfClean(path), [path]);
  if (failure && !isDirty(buffer)) return <Problem failure={failure} />;
  if (buffer?.image) {
    return (
      <div className="panel-body image-preview" tabIndex={0}>
        <img src={buffer.image} alt={path} />
      </div>
    );
  }
  if (!buffer?.state) return <Loading />;
  const warning = buffer.readOnly
    ? `Read only: ${buffer.readOnly}.`
    : buffer.isOutdated && "It has changed on disk. Saving shows how.";
  return (
    <>
      {warning && (
        <p className="file-warning" role="status">
          <Info /> {warning}
        </p>
      )}
      <Text state={buffer.state} location={location} />
    </>
  );
}
