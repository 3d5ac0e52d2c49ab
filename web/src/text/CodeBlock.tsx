import { Fragment } from "react";
import { CopyButton } from "../parts/buttons";
import { useHighlighter } from "./highlight";

export function CodeBlock({ code, language }: { code: string; language: string }) {
  const highlighted = useHighlighter(code, language);
  return (
    <div className="code">
      <div className="code-head">
        {language}
        <CopyButton label="Copy code" text={code} />
      </div>
      <pre tabIndex={0}>
        {code.split("\n").map((line, index) => (
          <Fragment key={index}>
            {index > 0 && "\n"}
            {highlighted(line, index)}
          </Fragment>
        ))}
      </pre>
    </div>
  );
}
