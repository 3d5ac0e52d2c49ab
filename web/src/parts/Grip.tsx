import type { PointerEvent } from "react";

const KEY_STEP = 24;

interface Props {
  label: string;
  /** The edge of its parent that it lies on. */
  edge: "top" | "left";
  size?: number;
  resize(pixels: number): void;
}

/** Resizes its parent by dragging or with the arrow keys. The parent's style sets the limits. */
export function Grip({ label, edge, size = 0, resize }: Props) {
  const boxOf = (grip: Element) => (grip.parentElement as Element).getBoundingClientRect();
  function drag({ currentTarget, pointerId, clientX, clientY }: PointerEvent) {
    const { bottom, right } = boxOf(currentTarget);
    if (currentTarget.hasPointerCapture(pointerId))
      resize(Math.max(1, edge === "top" ? bottom - clientY : right - clientX));
  }
  return (
    <hr
      className={`grip ${edge}`}
      tabIndex={0}
      aria-label={label}
      aria-orientation={edge === "top" ? "horizontal" : "vertical"}
      aria-valuenow={Math.round(size)}
      aria-valuemax={edge === "top" ? innerHeight : innerWidth}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={drag}
      onKeyDown={({ key, currentTarget }) => {
        const step = { ArrowUp: KEY_STEP, ArrowLeft: KEY_STEP, ArrowDown: -KEY_STEP, ArrowRight: -KEY_STEP }[key];
        if (step) resize(boxOf(currentTarget)[edge === "top" ? "height" : "width"] + step);
      }}
    />
  );
}
