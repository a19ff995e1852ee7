// Keeps a click or a key that was meant for something else from deciding anything.
import { useEffect, useState } from "preact/hooks";

/** What comes sooner than this after a button appears was not aimed at it. */
const ARMING_MS = 700;

export function useArmed(): boolean {
  const [armed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, []);
  return armed;
}

/** The later clicks of a series were aimed at what stood here before. */
export const single =
  (act: () => void) =>
  (event: MouseEvent): void =>
    void (event.detail <= 1 && act());
