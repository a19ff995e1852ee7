// The apps that a person can connect.
import type { VNode } from "preact";
import { inNamespace } from "../../../lib/api-calls.ts";
import type { MemberApp } from "../../../lib/credentials/member-view.ts";
import { useEvent } from "../live.ts";
import { Empty, Loaded, Problem, usePages } from "../load.tsx";
import type { PageProps } from "../route.tsx";
import { AppCard, type Whose } from "./app-card.tsx";
import { Filtered, TextFilter, valueIn } from "./filters.tsx";
import { usePoll } from "./poll.ts";

/** A failed request is no event. */
const TROUBLE_MS = 10_000;

export function Apps({ me, namespace, query }: PageProps): VNode {
  if (me.via !== "token") return <List namespace={namespace} user={me.name} own />;
  // A token is nobody's account, so its holder says whose apps to show.
  const user = valueIn(query, "user");
  return (
    <>
      <div class="filters">
        <TextFilter query={query} name="user" label="User" hint="ada@example.com" />
      </div>
      <Filtered query={query}>
        {user ? (
          <List namespace={namespace} user={user} own={false} />
        ) : (
          <Empty title="Whose apps?">Enter a sandbox's user. Locally, that is the name given with --user.</Empty>
        )}
      </Filtered>
    </>
  );
}

function List(whose: Whose): VNode {
  const { namespace, user } = whose;
  const apps = usePages<MemberApp>(inNamespace(namespace, "users", user, "apps"));
  function reloadFor(change?: { namespace: string; user?: string }): void {
    if (!change || (change.namespace === namespace && (change.user ?? user) === user)) apps.reload();
  }
  useEvent("connection", reloadFor);
  useEvent("configuration", reloadFor);
  usePoll(TROUBLE_MS, apps.reload);
  const empty = (
    <Empty title="No apps are enabled here">They appear once an admin of the namespace enables them.</Empty>
  );
  return (
    <Loaded of={apps} empty={empty}>
      {(items) => (
        <>
          <Problem error={apps.error && new Error(`This list may be out of date. ${apps.error.message}`)} />
          <ul class="apps">
            {items.map((app) => (
              <AppCard key={`${app.kind}/${app.name}`} {...whose} app={app} reload={apps.reload} />
            ))}
          </ul>
        </>
      )}
    </Loaded>
  );
}
