import { useEffect, useRef, useState } from "react";
import { host } from "../host";
import { useConnection } from "../hub/connection";
import { useQuery } from "../hub/queries";
import { Problem } from "../parts/marks";
import { useIsDark } from "../parts/theme";
import { baseName } from "./format";
import { Link } from "./Link";

const TALLEST = 1600;

/** The frame comes from `tieline ui`, so an editor shows only the link. */
export default function Visualization({ path }: { path: string }) {
  return host.editor ? (
    <p>
      <Link href={path}>{baseName(path)}</Link>
    </p>
  ) : (
    <Framed path={path} />
  );
}

/** The fragment runs in a frame with an origin of its own and no network. Its name stays, as a link to its source. */
function Framed({ path }: { path: string }) {
  // No sandbox lets a model write in that folder unasked. A file from anywhere else waits for a press.
  const folder = useConnection((state) => `${state.codexHome}/visualizations/`);
  const [allowed, allow] = useState<string>();
  const isWanted = allowed === path || (path.startsWith(folder) && !path.includes("/../"));
  const { data, failure } = useQuery("tieline/file/read", isWanted ? { path } : null);
  const html = data?.type === "text" ? data.text : undefined;
  const isDark = useIsDark();
  const frame = useRef<HTMLIFrameElement>(null);
  const [height, setHeight] = useState(0);
  const name = baseName(path);

  useEffect(() => {
    const hear = ({ source, data }: MessageEvent) => {
      const inner = frame.current?.contentWindow;
      if (!inner || source !== inner) return;
      const { color, fontFamily } = getComputedStyle(document.body);
      if (data === "ready") inner.postMessage({ html, color, fontFamily, scheme: isDark ? "dark" : "light" }, "*");
      else if (Number.isFinite(data)) setHeight(Math.min(data, TALLEST));
    };
    addEventListener("message", hear);
    return () => removeEventListener("message", hear);
  }, [html, isDark]);

  return (
    <figure className="visualization">
      {failure && <Problem failure={failure} />}
      {html !== undefined && (
        <iframe
          key={`${isDark} ${html}`}
          ref={frame}
          src="/frame"
          sandbox="allow-scripts"
          title={name}
          height={height}
        />
      )}
      <figcaption>
        <Link href={path}>{name}</Link>{" "}
        {!isWanted && (
          <button type="button" className="link" onClick={() => allow(path)}>
            Run this page
          </button>
        )}
      </figcaption>
    </figure>
  );
}
