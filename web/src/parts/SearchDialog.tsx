import { Search } from "lucide-react";
import { Dialog } from "./Dialog";
import type { useOptions } from "./Options";

interface Props {
  title: string;
  label: string;
  placeholder: string;
  text: string;
  setText(text: string): void;
  options: ReturnType<typeof useOptions>;
  /** What shows in place of an empty list. */
  nothing?: string;
}

/** A text box above the options that match it. */
export function SearchDialog({ title, label, placeholder, text, setText, options, nothing }: Props) {
  return (
    <Dialog title={title} size="bare">
      <div className="palette-input">
        <Search />
        <input
          aria-label={label}
          placeholder={placeholder}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={options.takeKey}
          {...options.aria}
        />
      </div>
      {options.list || (nothing && <p className="empty">{nothing}</p>)}
    </Dialog>
  );
}
