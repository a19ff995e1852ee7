import { useLayoutEffect, useRef } from "preact/hooks";

/** Single keys, while no field has the focus. */
export function useShortcuts(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    function press(event: KeyboardEvent): void {
      const { key, target, ctrlKey, metaKey, altKey } = event;
      const typing = target instanceof HTMLElement && target.matches("input, select, textarea");
      if (typing && key === "Escape") target.blur();
      const action = typing || ctrlKey || metaKey || altKey ? undefined : latest.current[key.toLowerCase()];
      if (!action) return;
      event.preventDefault();
      action();
    }
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);
}
