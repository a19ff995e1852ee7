// The page that a provider sends a person back to.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { inNamespace } from "../../lib/api-calls.ts";
import { api } from "./api.ts";
import { Problem, useLoad, Waiting } from "./load.tsx";
import { Link, navigate } from "./route.tsx";
import { Door } from "./sign-in.tsx";

/** Whom this tab is connecting, under the attempt's state. Any other callback can only be the person's own. */
export const begunKey = (state: string | null): string => `tidegate-connect ${state}`;

export function ConnectCallback({ name, query }: { name: string; query: URLSearchParams }): VNode {
  const state = query.get("state") ?? "";
  const [namespace = ""] = state.split(".");
  const [user] = useState(() => sessionStorage.getItem(begunKey(state)) ?? name);
  const apps = `/apps?${new URLSearchParams({ namespace, ...(user !== name && { user }) })}`;
  const { error } = useLoad("connect", async () => {
    sessionStorage.removeItem(begunKey(state));
    const body = Object.fromEntries([...query].filter(([key]) => ["state", "code", "iss", "error"].includes(key)));
    const path = inNamespace(namespace, "users", user, "connect", "callback");
    const { returnPath } = await api<{ returnPath: string | null }>(path, {
      body: { ...body, path: location.pathname },
    });
    const next = new URL(returnPath ?? apps, location.origin);
    if (!next.searchParams.has("namespace")) next.searchParams.set("namespace", namespace);
    navigate(next.href, { replace: true });
  });
  return error ? (
    <Door title="Nothing was connected">
      <Problem error={error} />
      <Link to={apps}>Back to the apps</Link>
    </Door>
  ) : (
    <Door title="Connecting your account">
      <Waiting />
    </Door>
  );
}
