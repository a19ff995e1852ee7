// The page that a provider sends a person back to.
import type { VNode } from "preact";
import { inNamespace } from "../../lib/api-calls.ts";
import { api } from "./api.ts";
import { Problem, useLoad, Waiting } from "./load.tsx";
import { Link, navigate } from "./route.tsx";

/** Whom this tab is connecting, under the attempt's state. Any other callback can only be the person's own. */
export const begunKey = (state: string | null): string => `tidegate-connect ${state}`;

export function ConnectCallback({ name, query }: { name: string; query: URLSearchParams }): VNode {
  const { error } = useLoad("connect", async () => {
    const state = query.get("state") ?? "";
    const [namespace = ""] = state.split(".");
    const user = sessionStorage.getItem(begunKey(state)) ?? name;
    sessionStorage.removeItem(begunKey(state));
    const body = Object.fromEntries([...query].filter(([key]) => ["state", "code", "iss", "error"].includes(key)));
    const path = inNamespace(namespace, "users", user, "connect", "callback");
    const { returnPath } = await api<{ returnPath: string | null }>(path, {
      body: { ...body, path: location.pathname },
    });
    navigate(returnPath ?? `/apps?${new URLSearchParams({ namespace })}`, { replace: true });
  });
  return (
    <main class="page">
      {error ? (
        <div class="state">
          <h2>Nothing was connected</h2>
          <Problem error={error} />
          <Link to="/apps">Back to the apps</Link>
        </div>
      ) : (
        <Waiting />
      )}
    </main>
  );
}
