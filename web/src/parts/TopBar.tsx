import { PanelLeft } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { toggleSidebar } from "../state/view";
import { IconButton } from "./buttons";

export function TopBar({ title, detail, children }: { title: string; detail?: ReactNode; children?: ReactNode }) {
  useEffect(() => {
    document.title = `${title} · tieline`;
  }, [title]);
  return (
    <header className="top-bar">
      <IconButton icon={PanelLeft} label="Show the side bar" className="reveal-sidebar" run={toggleSidebar} />
      <h1>{title}</h1>
      <div className="top-detail">{detail}</div>
      {children}
    </header>
  );
}

export function Page({ title, children }: { title: string; children: ReactNode }) {
  return (
    <>
      <TopBar title={title} />
      <div className="page" tabIndex={0}>
        <div className="column">{children}</div>
      </div>
    </>
  );
}
