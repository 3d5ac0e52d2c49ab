import { Check, Copy, type LucideIcon } from "lucide-react";
import { type ComponentProps, useState } from "react";
import { attempt } from "../state/view";

type Props = Omit<ComponentProps<"button">, "onClick"> & { run?: () => unknown };

/** Reports what `run` throws, and takes no second press until it has ended. */
export function Button({ run, className = "button", ...props }: Props) {
  const [isBusy, setBusy] = useState(false);
  async function press() {
    if (!run || isBusy) return;
    setBusy(true);
    await attempt(run);
    setBusy(false);
  }
  return <button type="button" className={className} data-busy={isBusy || undefined} onClick={press} {...props} />;
}

export function IconButton({
  icon: Icon,
  label,
  className = "",
  ...props
}: Props & { icon: LucideIcon; label: string }) {
  return (
    <Button className={`icon-button ${className}`} aria-label={label} title={label} {...props}>
      <Icon />
    </Button>
  );
}

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [isCopied, setCopied] = useState(false);
  async function copy() {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  }
  return <IconButton icon={isCopied ? Check : Copy} label={isCopied ? "Copied" : label} run={copy} />;
}
