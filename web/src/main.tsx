import { createRoot } from "react-dom/client";
import { App } from "./App";
import { serveEditor } from "./actions/editor";
import { host } from "./host";
import { stayConnected } from "./hub/connection";
import "./styles/theme.css";
import "./styles/parts.css";
import "./styles/layout.css";
import "./styles/text.css";
import "./styles/transcript.css";
import "./styles/composer.css";
import "./styles/pages.css";
import "./styles/workbench.css";
import "./styles/editor.css";

if (host.editor) serveEditor(host.editor);
stayConnected();
createRoot(document.getElementById("app") as HTMLElement).render(<App />);
