import { useEffect, useState } from "preact/hooks";

let offset = 0;

/** Deadlines follow the server's clock. The header counts whole seconds, so a small difference means nothing. */
export function setServerTime(date: string | null): void {
  const difference = Date.parse(date ?? "") + 500 - Date.now();
  offset = Math.abs(difference) > 2000 ? difference : 0;
}

export const now = (): number => Date.now() + offset;

export function useNow(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick((count) => count + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  return now();
}

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
}

export function moment(time: string | number, timeStyle: "short" | "medium" = "medium"): string {
  const date = new Date(time);
  const clock = date.toLocaleTimeString([], { timeStyle });
  if (date.toDateString() === new Date(now()).toDateString()) return clock;
  return `${date.toLocaleDateString([], { month: "short", day: "numeric" })}, ${clock}`;
}
