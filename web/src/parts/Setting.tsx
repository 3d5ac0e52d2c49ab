import type { ReactNode } from "react";
import { attempt } from "../state/view";

export function Setting({ label, hint, children }: { label: string; hint?: string; children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is among the children.
    <label>
      <span className="grow">
        {label} {hint && <small>{hint}</small>}
      </span>
      {children}
    </label>
  );
}

export function Switch({ isOn, set }: { isOn: boolean; set(isOn: boolean): unknown }) {
  return (
    <input
      type="checkbox"
      className="switch"
      checked={isOn}
      onChange={({ target }) => attempt(() => set(target.checked))}
    />
  );
}
