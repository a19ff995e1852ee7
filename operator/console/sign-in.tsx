import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { api, signIn } from "./api.ts";
import { Action, Loaded, Problem, useLoad, Waiting } from "./load.tsx";
import { rememberPath } from "./return-path.ts";
import { Text } from "./text.tsx";

export function Door({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <main class="door">
      <span class="brand">Tidegate</span>
      <h1>{title}</h1>
      {children}
    </main>
  );
}

function Failed({ error }: { error: Error }): VNode {
  return (
    <Door title="That did not sign you in">
      <Problem error={error} />
      <a href="/">Back to the console</a>
    </Door>
  );
}

async function leaveForProvider(): Promise<void> {
  const { url } = await api<{ url: string }>("/auth/oidc", { body: {} });
  rememberPath();
  location.assign(url);
}

export function SignIn({ ended }: { ended: boolean }): VNode {
  useLayoutEffect(rememberPath, []);
  const methods = useLoad("methods", () => api<{ oidc: boolean }>("/auth/methods"));
  return (
    <Door title={ended ? "Your session has ended" : "Sign in"}>
      <Loaded of={methods}>
        {({ oidc }) =>
          oidc ? (
            <>
              <p>See and decide what your agents ask to do.</p>
              <Action kind="primary" run={leaveForProvider}>
                Continue with single sign-on
              </Action>
            </>
          ) : (
            <>
              <p>Open a sign-in link from your platform. If you run this gate, this command makes one:</p>
              <code>tidegate approvals link</code>
            </>
          )
        }
      </Loaded>
    </Door>
  );
}

/** The link is used up only by the button, which a scanner that runs the page does not press. */
export function LinkSignIn({ link }: { link: string }): VNode {
  const { data, error } = useLoad(link, () =>
    api<{ name: string; namespace?: string }>("/auth/link/preview", { body: { link } }),
  );
  if (error) return <Failed error={error} />;
  return (
    <Door title="Sign in">
      {data ? (
        <>
          <p>
            This link signs you in as <Text as="strong">{data.name}</Text>
            {data.namespace && ` in ${data.namespace}`}. It works once.
          </p>
          <Action kind="primary" run={() => signIn("/auth/link", { link })}>
            Sign in
          </Action>
        </>
      ) : (
        <Waiting />
      )}
    </Door>
  );
}

export function OidcCallback(): VNode {
  const { error } = useLoad("callback", () => signIn("/auth/oidc/callback", { query: location.search }));
  if (error) return <Failed error={error} />;
  return (
    <Door title="Signing you in">
      <Waiting />
    </Door>
  );
}
