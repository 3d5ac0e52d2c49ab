import { createElement, Fragment, lazy, memo, type ReactNode, Suspense, useMemo, useRef } from "react";
import { CodeBlock } from "./CodeBlock";
import { Link, Picture } from "./Link";
import { namesALine } from "./links";
import { type Node, type Parsed, parse } from "./parse";

const Formula = lazy(() => import("./Formula"));
const Diagram = lazy(() => import("./Diagram"));
const Visualization = lazy(() => import("./Visualization"));

const TASK = /^\[([ xX])\] /;

function draw(nodes: Node[], isOpen: boolean): ReactNode {
  return nodes.map((node, index) => <Fragment key={index}>{drawNode(node, isOpen)}</Fragment>);
}

function drawTask(item: Node, isOpen: boolean): ReactNode {
  const first = item.children[0]?.children[0]?.children[0]?.token;
  const mark = first?.type === "text" && TASK.exec(first.content);
  if (mark) {
    first.content = first.content.slice(mark[0].length);
    item.token.info = mark[1] === " " ? "open" : "done";
  }
  const { info } = item.token;
  if (info !== "open" && info !== "done") return <li>{draw(item.children, isOpen)}</li>;
  return (
    <li className="task">
      <input type="checkbox" checked={info === "done"} disabled aria-label={info === "done" ? "Done" : "To do"} />
      {draw(item.children, isOpen)}
    </li>
  );
}

function drawNode(node: Node, isOpen: boolean): ReactNode {
  const { token } = node;
  const attribute = (name: string) => String(token.attrGet(name) ?? "");
  const children = () => draw(node.children, isOpen);
  switch (token.type) {
    case "text":
      return token.content;
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    case "code_inline": {
      const code = <code>{token.content}</code>;
      return namesALine(token.content) ? <Link href={token.content}>{code}</Link> : code;
    }
    case "fence":
    case "code_block": {
      const language = token.info.trim().split(/\s/, 1)[0]?.toLowerCase() ?? "";
      const block = <CodeBlock code={token.content.replace(/\n$/, "")} language={language} />;
      if (language !== "mermaid" || isOpen) return block;
      return (
        <Suspense fallback={block}>
          <Diagram source={token.content} fallback={block} />
        </Suspense>
      );
    }
    case "math_inline":
    case "math_block":
      return (
        <Suspense fallback={token.content}>
          <Formula source={token.content} isBlock={token.type === "math_block"} />
        </Suspense>
      );
    case "visualization":
      return (
        <Suspense>
          <Visualization path={token.content} />
        </Suspense>
      );
    case "link_open":
      return <Link href={attribute("href")}>{children()}</Link>;
    case "image":
      return <Picture source={attribute("src")} label={token.content} />;
    case "list_item_open":
      return drawTask(node, isOpen);
    case "ordered_list_open":
      return <ol start={Number(attribute("start") || 1)}>{children()}</ol>;
    case "table_open":
      return (
        <div className="table" tabIndex={0}>
          <table>{children()}</table>
        </div>
      );
    case "th_open":
    case "td_open":
      return createElement(token.tag, { className: attribute("style").split(":")[1] }, children());
    default:
      return token.hidden || !token.tag ? children() : createElement(token.tag, null, children());
  }
}

const Block = memo(({ node, isOpen }: { node: Node; isOpen: boolean }) => drawNode(node, isOpen));

export function Markdown({ text, isStreaming = false }: { text: string; isStreaming?: boolean }) {
  const last = useRef<Parsed>(undefined);
  const parsed = useMemo(() => parse(text, isStreaming ? last.current : undefined), [text, isStreaming]);
  last.current = parsed;
  return (
    <div className="prose">
      {parsed.blocks.map(({ node }, index) => (
        <Block key={index} node={node} isOpen={isStreaming && index === parsed.blocks.length - 1} />
      ))}
    </div>
  );
}
