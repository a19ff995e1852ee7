import { useEffect, useRef } from "preact/hooks";

/** For what no event announces. A hidden tab asks nothing. */
export function usePoll(everyMs: number, look: () => void): void {
  const latest = useRef(look);
  latest.current = look;
  useEffect(() => {
    const timer = setInterval(() => document.hidden || latest.current(), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
}
