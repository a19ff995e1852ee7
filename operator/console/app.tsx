import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { isCallbackPath } from "../../lib/oauth/callbacks.ts";
import type { Me } from "../api/routes/me.ts";
import { Activity } from "./activity.tsx";
import { api, maybeSignedIn, SIGNED_OUT, signOut } from "./api.ts";
import { Apps } from "./apps.tsx";
import { ConnectCallback } from "./connect-callback.tsx";
import { Grants } from "./grants.tsx";
import { Inbox } from "./inbox.tsx";
import { useLive } from "./live.ts";
import { Action, Empty, Loaded, useLoad } from "./load.tsx";
import { Policy } from "./policy.tsx";
import { Link, type PageProps, setParameter, useUrl } from "./route.tsx";
import { LinkSignIn, OidcCallback, SignIn } from "./sign-in.tsx";
import { Text } from "./text.tsx";

/** The pages that show one namespace. The inbox shows them all. */
const PAGES: { path: string; title: string; needs?: string; View: (props: PageProps) => VNode }[] = [
  { path: "/apps", title: "Apps", View: Apps },
  { path: "/grants", title: "Grants", View: Grants },
  { path: "/activity", title: "Activity", View: Activity },
  { path: "/policy", title: "Policy", needs: "list targets", View: Policy },
];

const CONNECTION = { connecting: "Connecting", live: "Live", lost: "Reconnecting" };

export function App(): VNode {
  const url = useUrl();
  const [ended, setEnded] = useState(false);
  useEffect(() => addEventListener(SIGNED_OUT, () => setEnded(true)), []);
  if (url.pathname === "/sign-in/callback") return <OidcCallback />;
  if (url.pathname === "/sign-in" && url.hash) return <LinkSignIn link={url.hash.slice(1)} />;
  return ended || !maybeSignedIn() ? <SignIn ended={ended} /> : <SignedIn url={url} />;
}

function SignedIn({ url }: { url: URL }): VNode {
  const live = useLive();
  const me = useLoad("me", (signal) => api<Me>("/v1/me", { signal }));
  const pending = live.approvals.filter(({ decision }) => !decision).length;
  useEffect(() => {
    document.title = pending > 0 ? `(${pending}) Tidegate` : "Tidegate";
  }, [pending]);
  // A person's first approval in a namespace makes it theirs.
  const heard = [...new Set(live.approvals.map(({ namespace }) => namespace))].join();
  useEffect(() => void (live.connection === "live" && me.reload()), [heard, live.connection]);

  const chosen = url.searchParams.get("namespace");
  const search = chosen ? `?${new URLSearchParams({ namespace: chosen })}` : "";
  const page = PAGES.find(({ path }) => path === url.pathname);
  const offered = PAGES.filter(
    ({ needs }) => !needs || me.data?.namespaces.some(({ permissions }) => permissions.includes(needs)),
  );
  if (isCallbackPath(url.pathname))
    return <Loaded of={me}>{({ name }) => <ConnectCallback name={name} query={url.searchParams} />}</Loaded>;
  return (
    <>
      <header class="top">
        <span class="brand">Tidegate</span>
        <nav>
          <Link to="/" current={!page}>
            Inbox <span class={pending > 0 ? "count" : "count none"}>{pending}</span>
          </Link>
          {offered.map(({ path, title }) => (
            <Link key={path} to={path + search} current={path === page?.path}>
              {title}
            </Link>
          ))}
        </nav>
        <span class={`connection ${live.connection}`} role="status">
          {CONNECTION[live.connection]}
        </span>
        <span class="who">
          <Text>{me.data?.name ?? ""}</Text>
        </span>
        <Action kind="quiet" run={signOut}>
          Sign out
        </Action>
      </header>
      <Loaded of={me}>
        {(me) => (page ? <NamespacePage {...page} me={me} url={url} /> : <Inbox me={me} live={live} url={url} />)}
      </Loaded>
    </>
  );
}

function NamespacePage({ title, needs, View, me, url }: (typeof PAGES)[number] & { me: Me; url: URL }): VNode {
  const namespaces = me.namespaces.filter(({ permissions }) => !needs || permissions.includes(needs));
  const current = namespaces.find(({ name }) => name === url.searchParams.get("namespace")) ?? namespaces[0];
  return (
    <main class="page">
      <div class="heading">
        <h1>{title}</h1>
        {current && (
          <label>
            Namespace
            <select value={current.name} onChange={(event) => setParameter("namespace", event.currentTarget.value)}>
              {namespaces.map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
        )}
      </div>
      {current ? (
        <View
          key={current.name}
          me={me}
          namespace={current.name}
          may={(permission) => current.permissions.includes(permission)}
          query={url.searchParams}
        />
      ) : (
        <Empty title="Nothing here is yours yet">A namespace appears once an agent has acted for you in it.</Empty>
      )}
    </main>
  );
}
