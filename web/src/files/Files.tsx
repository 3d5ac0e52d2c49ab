import { File, FileSearch, FolderTree, RefreshCw, Undo2 } from "lucide-react";
import { useEffect, useRef } from "react";
import { useShallow } from "zustand/react/shallow";
import { keyOf, shortcut } from "../actions/commands";
import { useWorkspace } from "../hub/connection";
import { FileView } from "../panels/FileView";
import { Button, IconButton } from "../parts/buttons";
import { FormDialog } from "../parts/Dialog";
import { Empty } from "../parts/marks";
import { attempt, showDialog, showPanel } from "../state/view";
import { baseName } from "../text/format";
import type { FileLocation } from "../text/links";
import { noteDiskChange, useBench } from "../workbench/state";
import { isDirty, load, useBuffers } from "./buffers";
import { Editor, saveOrAsk } from "./Editor";
import { showQuickOpen } from "./QuickOpen";
import { Tree } from "./Tree";
import "./files.css";

/** In a narrower panel the tree covers the editor, as files.css has it. */
const SIDE_BY_SIDE_PIXELS = 560;

function askToDiscard(path: string) {
  const discard = () => load(path, true).catch(() => useBuffers.setState({ [path]: undefined }));
  showDialog(
    <FormDialog title={`Discard your changes to ${baseName(path)}?`} action="Discard" isDangerous submit={discard}>
      <p>The file is read again as it is on disk.</p>
    </FormDialog>,
  );
}

export default function Files({ location }: { location?: FileLocation }) {
  const [{ roots }, element, path] = [useWorkspace(), useRef<HTMLDivElement>(null), location?.path];
  const showsTree = useBench((bench) => bench.showsTree) || !location;
  const unsaved = useBuffers(useShallow((buffers) => Object.keys(buffers).filter((path) => isDirty(buffers[path]))));
  const isInside = roots.some((root) => path?.startsWith(`${root.path}/`)) && !path?.includes("/../");
  useEffect(noteDiskChange, []);
  useEffect(() => {
    if (location && (element.current?.clientWidth ?? 0) < SIDE_BY_SIDE_PIXELS) useBench.setState({ showsTree: false });
  }, [location, element]);
  useEffect(() => {
    function takeSaveKey(event: KeyboardEvent) {
      if (keyOf(event) !== "s" || !path) return;
      event.preventDefault();
      attempt(() => saveOrAsk(path));
    }
    addEventListener("keydown", takeSaveKey);
    return () => removeEventListener("keydown", takeSaveKey);
  }, [path]);
  const open = (path: string) => showPanel({ kind: "file", path });
  return (
    <div ref={element} className="files">
      <div className="tab-bar">
        {location && (
          <IconButton
            icon={FolderTree}
            label="File tree"
            aria-pressed={showsTree}
            run={() => useBench.setState({ showsTree: !showsTree })}
          />
        )}
        <IconButton icon={FileSearch} label="Open a file" run={showQuickOpen} />
        <IconButton icon={RefreshCw} label="Read again" run={noteDiskChange} />
        <div className="tabs">
          {unsaved.map((other) => (
            <div key={other} className="tab" data-shown={other === path || undefined}>
              <Button className="" title={other} aria-label={`${baseName(other)}, unsaved`} run={() => open(other)}>
                <span className="unread" /> <span className="clipped">{baseName(other)}</span>
              </Button>
            </div>
          ))}
        </div>
        <span className="spacer" />
        {path && unsaved.includes(path) && (
          <>
            <IconButton icon={Undo2} label="Discard changes" run={() => askToDiscard(path)} />
            <Button className="button primary" title={shortcut("s")} run={() => saveOrAsk(path)}>
              Save
            </Button>
          </>
        )}
      </div>
      <div className="files-body">
        {showsTree && <Tree shown={path} open={open} />}
        <div className="file-body">
          {location &&
            (isInside ? <Editor key={path} location={location} /> : <FileView key={path} location={location} />)}
          {!location && (
            <Empty icon={File} title="No file is open">
              <span>
                Pick one, or find it with <kbd>{shortcut("p")}</kbd>
              </span>
            </Empty>
          )}
        </div>
      </div>
    </div>
  );
}
