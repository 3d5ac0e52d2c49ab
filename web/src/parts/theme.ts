import { useSyncExternalStore } from "react";
import { usePreferences } from "../state/view";

const system = matchMedia("(prefers-color-scheme: dark)");

function onSystemChange(listener: () => void) {
  system.addEventListener("change", listener);
  return () => system.removeEventListener("change", listener);
}

export function useIsDark(): boolean {
  const theme = usePreferences((preferences) => preferences.theme);
  const isSystemDark = useSyncExternalStore(onSystemChange, () => system.matches);
  return theme === "system" ? isSystemDark : theme === "dark";
}
