import { useEffect, useMemo, useRef } from "react";
import { VList, type VListHandle } from "virtua";
import { useQuery } from "../hub/queries";
import { Loading, Problem } from "../parts/marks";
import { languageOf, useHighlighter } from "../text/highlight";
import { LONGEST_LINE, LongLine } from "../text/LongLine";
import type { FileLocation } from "../text/links";

function Text({ text, location: { path, line, column } }: { text: string; location: FileLocation }) {
  const lines = useMemo(() => text.replace(/\r?\n$/, "").split(/\r?\n/), [text]);
  const highlighted = useHighlighter(
    useMemo(() => lines.join("\n"), [lines]),
    languageOf(path),
  );
  const list = useRef<VListHandle>(null);
  useEffect(() => {
    if (line) list.current?.scrollToIndex(line - 1, { align: "center" });
  }, [line]);
  return (
    <VList ref={list} data={lines} className="file-text" tabIndex={0}>
      {(content, index) => (
        <div key={index} className="line" aria-current={index + 1 === line ? "location" : undefined}>
          <span className="number">{index + 1}</span>
          <span className="text">
            {content.length > LONGEST_LINE ? (
              <LongLine text={content} />
            ) : index + 1 === line && column ? (
              <>
                {content.slice(0, column - 1)}
                <mark>{content.charAt(column - 1)}</mark>
                {content.slice(column)}
              </>
            ) : (
              highlighted(content, index)
            )}
          </span>
        </div>
      )}
    </VList>
  );
}

export function FileView({ location }: { location: FileLocation }) {
  const { data, failure } = useQuery("tieline/file/read", { path: location.path }, location);
  if (failure) return <Problem failure={failure} />;
  if (!data) return <Loading />;
  if (data.type === "text") return <Text text={data.text} location={location} />;
  return (
    <div className="panel-body">
      <img src={data.url} alt={location.path} />
    </div>
  );
}
