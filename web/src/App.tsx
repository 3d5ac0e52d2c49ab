import { Unplug } from "lucide-react";
import { lazy, Suspense, useEffect, useLayoutEffect } from "react";
import { ConnectionFix } from "./actions/editor";
import { takeShortcut } from "./actions/Palette";
import { host, type Workspace } from "./host";
import { useConnection } from "./hub/connection";
import { SidePanel } from "./panels/SidePanel";
import { Guard } from "./parts/Guard";
import { Empty, Loading, Spinner } from "./parts/marks";
import { Toasts } from "./parts/Toasts";
import { useIsDark } from "./parts/theme";
import { Sidebar } from "./sidebar/Sidebar";
import { firstThread } from "./state/first-thread";
import { openThreadOf, toggleSidebar, usePreferences, useView } from "./state/view";
import { Words } from "./text/Words";
import { NewThread } from "./thread/NewThread";
import { ThreadView } from "./thread/ThreadView";
import { TerminalDrawer } from "./workbench/Tools";

const Compare = lazy(async () => ({ default: (await import("./pages/Compare")).Compare }));
const Jobs = lazy(async () => ({ default: (await import("./pages/Jobs")).Jobs }));
const Peers = lazy(async () => ({ default: (await import("./pages/Peers")).Peers }));
const Settings = lazy(async () => ({ default: (await import("./pages/Settings")).Settings }));
const Usage = lazy(async () => ({ default: (await import("./pages/Usage")).Usage }));

function Start({ workspace }: { workspace: Workspace }) {
  useEffect(() => {
    let isCurrent = true;
    firstThread(workspace, usePreferences.getState().reopensThread ? host.autoResume : "off")
      .catch(() => undefined)
      .then((id) => isCurrent && location.replace(id ? `#/thread/${id}` : "#/new"));
    return () => {
      isCurrent = false;
    };
  }, [workspace]);
  return <Loading />;
}

function Screen({ route: [page, ...ids], workspace }: { route: string[]; workspace: Workspace }) {
  if (page === "thread" && ids[0]) return <ThreadView threadId={ids[0]} />;
  if (page === "compare" && ids[0]) return <Compare jobs={ids} />;
  if (page === "jobs") return <Jobs />;
  if (page === "peers") return <Peers />;
  if (page === "usage") return <Usage />;
  if (page === "settings") return <Settings />;
  if (page === "new") return <NewThread />;
  return <Start workspace={workspace} />;
}

export function App() {
  const [{ workspace, failure }, view, isDark] = [useConnection(), useView(), useIsDark()];
  const isSidebarHidden = usePreferences((state) => state.isSidebarHidden);
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
  }, [isDark]);
  useEffect(() => {
    addEventListener("keydown", takeShortcut);
    return () => removeEventListener("keydown", takeShortcut);
  }, []);

  const trouble = failure && (
    <p>
      <Words text={failure.message} /> <span className="failure-code">{failure.code}</span>
    </p>
  );
  if (!workspace) {
    return (
      <main>
        {trouble ? (
          <Empty icon={Unplug} title="Not connected">
            {trouble}
            <ConnectionFix code={failure.code} />
          </Empty>
        ) : (
          <Loading />
        )}
      </main>
    );
  }
  return (
    <div
      className="layout"
      data-sidebar-hidden={isSidebarHidden || undefined}
      data-drawer={view.isDrawerOpen || undefined}
    >
      <Sidebar />
      {view.isDrawerOpen && (
        <button type="button" className="scrim" aria-label="Close the side bar" onClick={toggleSidebar} />
      )}
      <main>
        {trouble && (
          <div className="offline" role="alert">
            <Spinner label="Reconnecting" /> {trouble}
          </div>
        )}
        <Guard key={view.route.join()}>
          <Suspense fallback={<Loading />}>
            <Screen route={view.route} workspace={workspace} />
          </Suspense>
        </Guard>
        <TerminalDrawer />
      </main>
      {view.panel && <SidePanel panel={view.panel} threadId={openThreadOf(view)} />}
      {view.dialog}
      <Toasts />
    </div>
  );
}
