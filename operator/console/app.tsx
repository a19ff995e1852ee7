import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { isCallbackPath } from "../../lib/oauth/callbacks.ts";
import type { Me } from "../api/routes/me.ts";
import { api, maybeSignedIn, SIGNED_OUT, signOut } from "./api.ts";
import { ConnectCallback } from "./connect-callback.tsx";
import { Grants } from "./grants.tsx";
import { Inbox } from "./inbox.tsx";
import { useLive } from "./live.ts";
import { Action, Empty, Loaded, useLoad } from "./load.tsx";
import { Activity } from "./pages/activity.tsx";
import { Apps } from "./pages/apps.tsx";
import { Policy } from "./pages/policy.tsx";
import { Stops } from "./pages/stops.tsx";
import { Link, type PageProps, setParameter, useUrl } from "./route.tsx";
import { LinkSignIn, OidcCallback, SignIn } from "./sign-in.tsx";
import { Text } from "./text.tsx";

/** The pages that show one namespace. The inbox shows them all. */
const PAGES: { path: string; title: string; needs?: string; View: (props: PageProps) => VNode }[] = [
  { path: "/apps", title: "Apps", View: Apps },
  { path: "/grants", title: "Grants", View: Grants },
  { path: "/activity", title: "Activity", View: Activity },
  { path: "/policy", title: "Policy", needs: "list targets", View: Policy },
  { path: "/stops", title: "Stops", View: Stops },
];

type Page = (typeof PAGES)[number];

const namespacesFor = ({ needs }: Page, me?: Me): Me["namespaces"] =>
  me?.namespaces.filter(({ permissions }) => !needs || permissions.includes(needs)) ?? [];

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
  const pending = live.pending.length;
  useEffect(() => {
    document.title = pending > 0 ? `(${pending}) Tidegate` : "Tidegate";
  }, [pending]);
  // A person's first approval in a namespace makes it theirs.
  const heard = [...new Set(live.approvals.map(({ namespace }) => namespace))].join();
  useEffect(() => void (live.connection === "live" && me.reload()), [heard, live.connection]);

  // The choice outlasts a visit to the inbox, and a namespace that appears later does not take its place.
  const last = useRef<string>(undefined);
  last.current = url.searchParams.get("namespace") ?? last.current;
  const page = PAGES.find(({ path }) => path === url.pathname);
  if (page) last.current ??= namespacesFor(page, me.data)[0]?.name;
  const chosen = last.current;
  const search = chosen ? `?${new URLSearchParams({ namespace: chosen })}` : "";
  const offered = PAGES.filter((one) => !one.needs || namespacesFor(one, me.data).length > 0);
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
      {live.connection === "lost" && (
        <p class="outage" role="alert">
          <b>Tidegate cannot be reached.</b> What you see may be out of date, and nothing can be decided. This page
          keeps trying. If it goes on, ask whoever runs Tidegate to start it again.
        </p>
      )}
      <Loaded of={me}>
        {(me) =>
          page ? (
            <NamespacePage page={page} chosen={chosen} me={me} url={url} />
          ) : (
            <Inbox me={me} live={live} url={url} />
          )
        }
      </Loaded>
    </>
  );
}

function NamespacePage({ page, chosen, me, url }: { page: Page; chosen?: string; me: Me; url: URL }): VNode {
  const { title, View } = page;
  const namespaces = namespacesFor(page, me);
  const current = namespaces.find(({ name }) => name === chosen);
  return (
    <main class="page">
      <div class="heading">
        <h1>{title}</h1>
        {namespaces.length > 0 && (
          <label>
            Namespace
            <select value={chosen} onChange={(event) => setParameter("namespace", event.currentTarget.value)}>
              {!current && <option disabled>{chosen}</option>}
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
      ) : namespaces.length > 0 ? (
        <Empty title="This namespace is not open to you">It may have been deleted. Choose another above.</Empty>
      ) : (
        <Empty title="Nothing here is yours yet">
          A namespace appears once it runs an agent for you, or is opened to you. Ask its admin to bind you to the role
          tidegate-user.
        </Empty>
      )}
    </main>
  );
}
