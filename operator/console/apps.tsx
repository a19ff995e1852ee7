// The apps that a person can connect.

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { inNamespace } from "../../lib/api-calls.ts";
import type { MemberApp } from "../../lib/credentials/member-view.ts";
import { api } from "./api.ts";
import { begunKey } from "./connect-callback.tsx";
import { Action, Empty, Loaded, Problem, useAction, usePages } from "./load.tsx";
import { type PageProps, setParameter } from "./route.tsx";
import { Text } from "./text.tsx";
import { moment } from "./time.ts";

export function Apps({ me, namespace, query }: PageProps): VNode {
  // A token is nobody's account, so its holder says whose apps to show.
  const user = me.via === "token" ? query.get("user") : me.name;
  return (
    <>
      {me.via === "token" && (
        <div class="filters">
          <label>
            User
            <input
              defaultValue={user ?? ""}
              onChange={(event) => setParameter("user", event.currentTarget.value.trim())}
            />
          </label>
        </div>
      )}
      {user ? (
        <List key={user} namespace={namespace} user={user} />
      ) : (
        <Empty title="Whose apps?">Enter a sandbox's user. Locally, that is the name given with --user.</Empty>
      )}
    </>
  );
}

function List({ namespace, user }: { namespace: string; user: string }): VNode {
  const apps = usePages<MemberApp>(inNamespace(namespace, "users", user, "apps"));
  const empty = (
    <Empty title="No apps are enabled here">They appear once an admin of the namespace enables them.</Empty>
  );
  return (
    <Loaded of={apps} empty={empty}>
      {(items) => (
        <ul class="apps">
          {items.map((app) => (
            <Card key={`${app.kind}/${app.name}`} app={app} namespace={namespace} user={user} reload={apps.reload} />
          ))}
        </ul>
      )}
    </Loaded>
  );
}

function standing({ connectedAt, credential, unavailable, connect }: MemberApp): string {
  if (unavailable) return `Unavailable: ${unavailable}.`;
  if (connectedAt) return `Agents act with your own account, since ${moment(connectedAt, "short")}.`;
  if (credential) return "Agents act with the organization's account.";
  return connect ? "Agents have no account here until you connect yours." : "It needs no account.";
}

function Card(props: { app: MemberApp; namespace: string; user: string; reload(): void }): VNode {
  const { app, namespace, user, reload } = props;
  const [typing, setTyping] = useState(false);
  const path = (route: string): string => inNamespace(namespace, "users", user, route, app.kind, app.name);

  async function connect(): Promise<void> {
    if (app.connect === "fields") return setTyping(true);
    const body = { returnPath: location.pathname + location.search };
    const { authorizeUrl } = await api<{ authorizeUrl: string }>(path("connect"), { body });
    sessionStorage.setItem(begunKey(new URL(authorizeUrl).searchParams.get("state")), user);
    location.assign(authorizeUrl);
  }
  async function save(fields: object): Promise<void> {
    await api(path("credentials"), { method: "PUT", body: { fields } });
    setTyping(false);
    reload();
  }

  return (
    <li class="panel" aria-label={app.displayName}>
      <header>
        <Text as="h2">{app.displayName}</Text>
        {app.connected && (
          <span class="pill approved" role="status">
            connected
          </span>
        )}
      </header>
      <Text as="small">{app.serviceUrls.map((url) => url.replace("https://", "")).join(", ")}</Text>
      <Text as="p">{standing(app)}</Text>
      {app.dormant && (
        <small>Your earlier connection has lapsed, or the app has changed. It is kept until you disconnect.</small>
      )}
      {Boolean(app.grantedScopes?.length) && (
        <small>
          Scopes: <Text>{app.grantedScopes?.join(", ") ?? ""}</Text>
        </small>
      )}
      {app.wantedScopes.length > 0 && (
        <p class="warning">
          It has refused an agent for want of <Text>{app.wantedScopes.join(", ")}</Text>. Reconnect to allow that.
        </p>
      )}
      {typing ? (
        <Fields app={app} save={save} cancel={() => setTyping(false)} />
      ) : (
        <footer>
          {app.connect && !app.unavailable && (
            <Action kind={app.credential ? undefined : "primary"} run={connect}>
              {app.connected ? "Reconnect" : "Connect"}
            </Action>
          )}
          {(app.connected || app.dormant) && (
            <Action kind="danger" run={() => api(path("credentials"), { method: "DELETE" }).then(reload)}>
              Disconnect
            </Action>
          )}
        </footer>
      )}
    </li>
  );
}

function Fields({ app, save, cancel }: { app: MemberApp; save(fields: object): Promise<void>; cancel(): void }): VNode {
  const { busy, error, start } = useAction();
  function submit(event: SubmitEvent): void {
    event.preventDefault();
    // A pasted token often brings a space along.
    const typed = [...new FormData(event.currentTarget as HTMLFormElement)].map(([name, value]) => [
      name,
      `${value}`.trim(),
    ]);
    start(() => save(Object.fromEntries(typed.filter(([, value]) => value))));
  }
  return (
    <form onSubmit={submit}>
      {app.fields.map(({ name, required }) => (
        <label key={name}>
          <Text>{required ? name : `${name} (optional)`}</Text>
          <input name={name} type="password" autocomplete="new-password" required={required} />
        </label>
      ))}
      <footer>
        <button type="submit" class="primary" aria-disabled={busy}>
          Save
        </button>
        <button type="button" onClick={cancel}>
          Cancel
        </button>
        <Problem error={error} />
      </footer>
    </form>
  );
}
