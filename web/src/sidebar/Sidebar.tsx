import {
  ChartColumn,
  Command,
  LayoutList,
  ListFilter,
  type LucideIcon,
  PanelLeft,
  RefreshCw,
  Search,
  Settings,
  SquarePen,
  Upload,
  Waypoints,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import { shortcut } from "../actions/commands";
import { showPalette } from "../actions/Palette";
import { importFile, syncSessions } from "../actions/threads";
import { useWorkspace } from "../hub/connection";
import { useSettled, useTicks } from "../hub/queries";
import icon from "../icon.svg";
import { IconButton } from "../parts/buttons";
import { Menu, type MenuEntry } from "../parts/Menu";
import { go, toggleSidebar, usePreferences, useView } from "../state/view";
import { SearchResults, ThreadList, useRunningJobCount } from "./lists";

function NavItem({ to, icon: Icon, children }: { to: string; icon: LucideIcon; children: ReactNode }) {
  const isHere = useView(({ route }) => route[0] === to);
  return (
    <a className="nav-item" href={`#/${to}`} aria-current={isHere ? "page" : undefined} onClick={() => go(to)}>
      <Icon /> {children}
    </a>
  );
}

export function Sidebar() {
  const [text, setText] = useState("");
  const [archived, setArchived] = useState(false);
  const [search, jobs] = [useSettled(text.trim()), useRunningJobCount()];
  const showsAll = usePreferences((state) => state.showsAllFolders);
  // The ages in the list grow.
  useTicks(60_000);

  const filters = (): MenuEntry[] => [
    { label: "This workspace", isChecked: !showsAll, run: () => usePreferences.setState({ showsAllFolders: false }) },
    { label: "All folders", isChecked: showsAll, run: () => usePreferences.setState({ showsAllFolders: true }) },
    "divider",
    { label: "Current", isChecked: !archived, run: () => setArchived(false) },
    { label: "Archived", isChecked: archived, run: () => setArchived(true) },
  ];
  return (
    <nav className="sidebar" aria-label="Threads">
      <div className="top-bar">
        <img src={icon} alt="" />
        <strong className="clipped">{useWorkspace().name}</strong>
        <IconButton icon={Command} label={`Command palette (${shortcut("k")})`} run={showPalette} />
        <IconButton icon={PanelLeft} label="Hide the side bar" run={toggleSidebar} />
      </div>
      <NavItem to="new" icon={SquarePen}>
        New thread
      </NavItem>
      <NavItem to="jobs" icon={LayoutList}>
        Jobs {jobs > 0 && <span className="badge">{jobs} running</span>}
      </NavItem>
      <NavItem to="peers" icon={Waypoints}>
        Peers
      </NavItem>
      <div className="search-box">
        <Search />
        <input
          type="search"
          aria-label="Search threads"
          placeholder={`Search ${showsAll ? "all " : ""}${archived ? "archived " : ""}threads`}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <Menu label="Which threads" className={`icon-button ${showsAll || archived ? "on" : ""}`} entries={filters}>
          <ListFilter />
        </Menu>
      </div>
      <div className="thread-list">
        {search ? <SearchResults text={search} archived={archived} /> : <ThreadList archived={archived} />}
      </div>
      <footer>
        <NavItem to="settings" icon={Settings}>
          Settings
        </NavItem>
        <IconButton icon={RefreshCw} label="Bring in Claude Code and Codex sessions" run={syncSessions} />
        <IconButton icon={Upload} label="Import a file" run={importFile} />
        <IconButton icon={ChartColumn} label="Usage and limits" run={() => go("usage")} />
      </footer>
    </nav>
  );
}
