import { useSyncExternalStore } from "react";
import { host } from "../host";
import { usePreferences } from "../state/view";

export function useIsDark(): boolean {
  const theme = usePreferences((preferences) => preferences.theme);
  const isHostDark = useSyncExternalStore(host.onThemeChange, host.isDark);
  return theme === "system" || host.editor ? isHostDark : theme === "dark";
}
