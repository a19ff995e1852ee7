// Where a person was going when they were asked to sign in.
import { isCallbackPath } from "../../lib/oauth/callbacks.ts";

const KEY = "tidegate-return-path";
/** As long as a link lasts. */
const KEPT_MS = 15 * 60_000;

/** For this tab, and for a new one, which is where a sign-in link usually opens. */
export function rememberPath(): void {
  const { pathname, search } = location;
  if (pathname === "/" || pathname.startsWith("/sign-in")) return;
  const kept = JSON.stringify({ path: pathname + search, until: Date.now() + KEPT_MS });
  sessionStorage.setItem(KEY, kept);
  // A provider's code works once, so only the tab that has it may go on.
  if (!isCallbackPath(pathname)) localStorage.setItem(KEY, kept);
}

/** Forgets it too. The result is always on the console's own origin. */
export function takeReturnUrl(): string {
  const kept = [sessionStorage, localStorage].map((storage): { path?: string; until?: number } => {
    const text = storage.getItem(KEY);
    storage.removeItem(KEY);
    return JSON.parse(text ?? "{}");
  });
  const { path = "" } = kept.find(({ until = 0 }) => until > Date.now()) ?? {};
  return `${location.origin}/${path.replace(/^\/+/, "")}`;
}
