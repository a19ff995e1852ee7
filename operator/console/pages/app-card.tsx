// One app: whose account its agents use, what is wrong with it, and the buttons that change that.
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { inNamespace } from "../../../lib/api-calls.ts";
import type { MemberApp } from "../../../lib/credentials/member-view.ts";
import { api } from "../api.ts";
import { begunKey } from "../connect-callback.tsx";
import { Action, Problem, useAction } from "../load.tsx";
import { Text } from "../text.tsx";
import { moment } from "../time.ts";

export interface Whose {
  namespace: string;
  user: string;
  /** Whether the user is the reader. Otherwise every button names them. */
  own: boolean;
}

function standing({ connectedAt, credential, unavailable, connect }: MemberApp, whose: string): string {
  if (unavailable) return `Unavailable: ${unavailable}.`;
  if (connectedAt) return `Agents act with ${whose} own account, since ${moment(connectedAt, "short")}.`;
  if (credential) return "Agents act with the organization's account.";
  return connect ? `Agents have no account here until ${whose} own is connected.` : "It needs no account.";
}

function troubleText({ trouble, connected, connect }: MemberApp): string | undefined {
  if (!trouble) return undefined;
  const last = `The last request, at ${moment(trouble.at, "short")},`;
  if (trouble.kind === "unreachable")
    return `${last} got no answer from the server (${trouble.detail}). Reconnecting will not help. If it goes on, ask an admin whether the server is down or has moved.`;
  const mend = connected && connect ? "reconnect" : "ask an admin to renew the organization's credential";
  return trouble.kind === "no_token"
    ? `${last} was not sent, because the provider gave no fresh token. The next one tries again. If it goes on, ${mend}.`
    : `${last} was answered with 401, so the credential may have been revoked. If it goes on, ${mend}.`;
}

function warningsOf(app: MemberApp): string[] {
  const { ended, dormant, wantedScopes } = app;
  return [
    ended && `The connection ended at ${moment(ended.at, "short")}, because ${ended.why}. Reconnect to restore it.`,
    dormant && "The earlier connection has lapsed, or the app has changed. Reconnect, or disconnect to erase it.",
    wantedScopes.length > 0 &&
      `It has refused an agent for want of ${wantedScopes.join(", ")}. Reconnect to allow that.`,
    troubleText(app),
  ].flatMap((text) => text || []);
}

function stateOf({
  connected,
  ended,
  dormant,
  trouble,
  unavailable,
}: MemberApp): [tone: string, word: string] | undefined {
  if (unavailable) return ["refused", "unavailable"];
  if (ended || dormant) return ["refused", "disconnected"];
  if (trouble) return ["failed", trouble.kind === "unreachable" ? "unreachable" : "failing"];
  return connected ? ["approved", "connected"] : undefined;
}

export function AppCard({ app, namespace, user, own, reload }: Whose & { app: MemberApp; reload(): void }): VNode {
  const [typing, setTyping] = useState(false);
  const card = useRef<HTMLLIElement>(null);
  const path = (route: string): string => inNamespace(namespace, "users", user, route, app.kind, app.name);
  const naming = (verb: string, link = "for "): VNode => <Text>{own ? verb : `${verb} ${link}${user}`}</Text>;

  /** The button that was pressed is about to go, and the keyboard's place must not go with it. */
  function done(): void {
    card.current?.focus();
    setTyping(false);
    reload();
  }
  async function connect(): Promise<void> {
    if (app.connect === "fields") return setTyping(true);
    const body = { returnPath: location.pathname + location.search };
    const { authorizeUrl } = await api<{ authorizeUrl: string }>(path("connect"), { body });
    sessionStorage.setItem(begunKey(new URL(authorizeUrl).searchParams.get("state")), user);
    location.assign(authorizeUrl);
  }
  const save = (fields: object): Promise<void> =>
    api(path("credentials"), { method: "PUT", body: { fields } }).then(done);

  const [tone, word] = stateOf(app) ?? [];
  const stored = app.connected || app.dormant;
  return (
    <li class="panel" aria-label={app.displayName} tabIndex={-1} ref={card}>
      <header>
        <Text as="h2">{app.displayName}</Text>
        {word && (
          <span class={`pill ${tone}`} role="status">
            {word}
          </span>
        )}
      </header>
      <Text as="small">{app.serviceUrls.map((url) => url.replace("https://", "")).join(", ")}</Text>
      <Text as="p">{standing(app, own ? "your" : `${user}'s`)}</Text>
      {Boolean(app.grantedScopes?.length) && <Text as="small">{`Scopes: ${app.grantedScopes?.join(", ")}`}</Text>}
      {warningsOf(app).map((text) => (
        <p key={text} class="warning">
          <Text>{text}</Text>
        </p>
      ))}
      {typing ? (
        <Fields app={app} label={naming("Save")} save={save} cancel={done} />
      ) : (
        <footer>
          {app.connect && !app.unavailable && (
            <Action kind={app.credential && !app.ended ? undefined : "primary"} run={connect}>
              {naming(stored || app.ended ? "Reconnect" : "Connect")}
            </Action>
          )}
          {(stored || app.ended) && (
            <Action
              kind={stored ? "danger" : undefined}
              run={() => api(path("credentials"), { method: "DELETE" }).then(done)}
            >
              {stored ? naming("Disconnect", "") : naming("Dismiss")}
            </Action>
          )}
        </footer>
      )}
    </li>
  );
}

function Fields(props: { app: MemberApp; label: VNode; save(fields: object): Promise<void>; cancel(): void }): VNode {
  const { app, label, save, cancel } = props;
  const { busy, error, start } = useAction();
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => form.current?.querySelector("input")?.focus(), []);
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
    <form onSubmit={submit} ref={form}>
      {app.fields.map(({ name, required }) => (
        <label key={name}>
          <Text>{required ? name : `${name} (optional)`}</Text>
          <input name={name} type="password" autocomplete="new-password" required={required} />
        </label>
      ))}
      <footer>
        <button type="submit" class="primary" aria-disabled={busy}>
          {label}
        </button>
        <button type="button" onClick={cancel}>
          Cancel
        </button>
        <Problem error={error} />
      </footer>
    </form>
  );
}
