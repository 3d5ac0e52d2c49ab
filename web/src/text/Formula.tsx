import katex from "katex";
import "katex/dist/katex.min.css";
import { useLayoutEffect, useRef } from "react";

export default function Formula({ source, isBlock }: { source: string; isBlock: boolean }) {
  const element = useRef<HTMLSpanElement>(null);
  useLayoutEffect(() => {
    if (!element.current) return;
    try {
      katex.render(source, element.current, { displayMode: isBlock, trust: false, strict: false, maxSize: 20 });
    } catch {
      element.current.textContent = source;
    }
  }, [source, isBlock]);
  return <span ref={element} className={isBlock ? "formula" : undefined} />;
}
