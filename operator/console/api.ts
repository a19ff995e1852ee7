// Calls to the API, as the signed-in person.
import { ApiRefusal } from "../../lib/api-calls.ts";
import { takeReturnUrl } from "./return-path.ts";
import { setServerTime } from "./time.ts";

/** Unlike a cookie, this belongs to one port. */
const CSRF_KEY = "tidegate-csrf";

export const SIGNED_OUT = "tidegate-signed-out";

export interface Call {
  method?: "POST" | "PUT" | "DELETE";
  body?: object;
  query?: Record<string, string | number | undefined>;
  signal?: AbortSignal;
}

export async function send(path: string, { method, body, query = {}, signal }: Call = {}): Promise<Response> {
  const search = new URLSearchParams(
    Object.entries(query).flatMap(([key, value]) => (value ? [[key, `${value}`]] : [])),
  );
  const response = await fetch(`${path}?${search}`.replace(/\?$/, ""), {
    method: method ?? (body ? "POST" : "GET"),
    headers: { "content-type": "application/json", "x-tidegate-csrf": localStorage.getItem(CSRF_KEY) ?? "" },
    body: JSON.stringify(body),
    signal,
  }).catch((cause) => {
    throw new Error("Tidegate cannot be reached.", { cause });
  });
  setServerTime(response.headers.get("date"));
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event(SIGNED_OUT));
  const refusal: { error?: string; message?: string } | undefined = await response.json().catch(() => undefined);
  throw new ApiRefusal(response.status, refusal?.message ?? `The server answered ${response.status}.`, refusal?.error);
}

export async function api<T>(path: string, call?: Call): Promise<T> {
  const response = await send(path, call);
  return response.status === 204 ? (undefined as T) : response.json();
}

export const maybeSignedIn = (): boolean => localStorage.getItem(CSRF_KEY) !== null;

export async function signIn(path: string, body: object): Promise<void> {
  localStorage.setItem(CSRF_KEY, (await api<{ csrfToken: string }>(path, { body })).csrfToken);
  location.replace(takeReturnUrl());
}

export async function signOut(): Promise<void> {
  await api("/auth/session", { method: "DELETE" });
  localStorage.removeItem(CSRF_KEY);
  location.replace("/");
}

/** Another tab has signed in or out, so this one no longer shows whom it acts for. */
addEventListener("storage", ({ key }) => key === CSRF_KEY && location.reload());
