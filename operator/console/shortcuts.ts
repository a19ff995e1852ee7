import { useLayoutEffect, useRef } from "preact/hooks";

const KEYS = ["a", "s", "r", "v", "j", "k", "n"] as const;
type Actions = Partial<Record<(typeof KEYS)[number], () => void>>;

/** Keys closer together than this may be a sentence that was meant for another window. */
const TYPING_MS = 1000;

const listeners = new Set<{ current: Actions }>();
let lastKey = -TYPING_MS;
let inSentence = false;

/** Takes the focus off a control, to the card around it if there is one. */
function stepBack(target: HTMLElement): void {
  target.blur();
  target.closest<HTMLElement>("[tabindex='-1']")?.focus({ preventScroll: true });
}

addEventListener("keydown", (event) => {
  const { key, target, timeStamp, ctrlKey, metaKey, altKey } = event;
  if (listeners.size === 0 || !(target instanceof HTMLElement) || ctrlKey || metaKey || altKey) return;
  // A key that is held down was pressed for what stood here before.
  if (event.repeat && key === "Enter") return event.preventDefault();
  if (key === "Escape") stepBack(target);
  if (key.length > 1 || target.matches("input, select, textarea")) return;

  const shortcut = KEYS.find((one) => one === key.toLowerCase());
  const follows = timeStamp - lastKey < TYPING_MS;
  // A space on its own scrolls, or presses the button that Tab has reached.
  if (key === " " && !follows) return;
  lastKey = timeStamp;
  inSentence = !shortcut || (follows && inSentence);
  // Its Enter must not press a button that one of its letters chose.
  if (inSentence) return stepBack(target);
  event.preventDefault();
  // A letter that cannot choose, as while the buttons are off, must leave its Enter nothing else to press.
  stepBack(target);
  for (const { current } of listeners) if (shortcut) current[shortcut]?.();
});

/** Single keys, while no field has the focus. */
export function useShortcuts(actions: Actions): void {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    listeners.add(latest);
    return () => void listeners.delete(latest);
  }, []);
}
