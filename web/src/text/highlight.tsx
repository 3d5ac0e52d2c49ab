// Syntax colours, worked out off the main thread.

import { type ReactNode, useEffect, useState } from "react";
import { host } from "../host";
import { useSettled } from "../hub/queries";
import workerUrl from "./highlight.worker.ts?worker&url";

export type Span = [text: string, scope: string | undefined];

const LARGEST_CODE = 300_000;
let worker: Promise<Worker> | undefined;

export const languageOf = (path: string) =>
  path.slice(Math.max(path.lastIndexOf("."), path.lastIndexOf("/")) + 1).toLowerCase();

/** Returns a function that draws one line of `code`: in colour once that is known, and plain until then. */
export function useHighlighter(code: string, language: string): (line: string, index: number) => ReactNode {
  const [lines, setLines] = useState<Span[][]>([]);
  const settled = useSettled(code);
  useEffect(() => {
    if (!language || settled.length > LARGEST_CODE) return;
    worker ??= host.startWorker(workerUrl);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => setLines(data);
    worker.then((started) => started.postMessage({ code: settled, language }, [port2]));
    return () => port1.close();
  }, [settled, language]);
  return (line, index) => {
    const spans = lines[index];
    if (spans?.map(([text]) => text).join("") !== line) return line;
    return spans.map(([text, scope], at) =>
      scope ? (
        <span key={at} className={scope}>
          {text}
        </span>
      ) : (
        text
      ),
    );
  };
}
