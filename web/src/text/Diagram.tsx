import mermaid from "mermaid";
import type { ReactNode } from "react";
import { useLoaded } from "../hub/queries";
import { coloursOf } from "../parts/colours";
import { useIsDark } from "../parts/theme";

const LIMITS = { securityLevel: "strict", maxTextSize: 20_000, maxEdges: 300, htmlLabels: false } as const;

/** An image cannot read the page's variables, so it is given their values. */
function pageColours() {
  const [page, fill, line, text] = coloursOf("page", "sunken", "faint", "text");
  return {
    background: page,
    edgeLabelBackground: page,
    primaryColor: fill,
    primaryBorderColor: line,
    lineColor: line,
    primaryTextColor: text,
    textColor: text,
  };
}

async function drawn(source: string, darkMode: boolean) {
  const config = { ...LIMITS, theme: "base", themeVariables: { darkMode, ...pageColours() } } as const;
  const { svg } = await mermaid.render("diagram", source, { config });
  const width = Number(/viewBox="\S+ \S+ (\S+)/.exec(svg)?.[1]) || undefined;
  return { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, width };
}

/** Shown as an image, in which nothing can run or load. A diagram that cannot be drawn shows its source. */
export default function Diagram({ source, fallback }: { source: string; fallback: ReactNode }) {
  const isDark = useIsDark();
  const { data } = useLoaded(() => drawn(source, isDark), [source, isDark]);
  return data ? <img className="diagram" {...data} alt={`Diagram: ${source}`} /> : fallback;
}
