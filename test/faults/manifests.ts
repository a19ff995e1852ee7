// Both tenants get the same names, hosts and users, so that only the namespace tells their things apart.
import { HOST } from "./origins.ts";

export const TENANTS = ["team-a", "team-b"];
export const HASTY_SECONDS = 2;

/** By the kind of request. The short spans begin anew under every fault, and the long one must outlast them all. */
export const BUDGETS = {
  counted: { requests: 5, perSeconds: 8, per: "Namespace" },
  paid: { amount: 400, of: "query.amount", perSeconds: 8, per: "Namespace" },
  monthly: { amount: 5000, of: "query.amount", perSeconds: 31 * 86_400, per: "Namespace" },
};

/** What a reader may do only until it has read mail: one through a splice, and one that the gate reads. */
export const WAYS_OUT = ["web", "posted"];

const BEARER = { headers: { Authorization: "Bearer {token}" } };

export const resource = (kind, namespace, name, spec) => ({
  apiVersion: "tidegate.dev/v1alpha1",
  kind,
  metadata: { namespace, name },
  spec,
});

export function egressPolicies({ ports: { blocked: _, ...open } }) {
  const spec = { namespaceSelector: {}, internal: Object.values(open).map((port) => ({ host: HOST, port })) };
  const hasty = { priority: 1, podSelector: { matchLabels: { hasty: "true" } } };
  const unread = (kind, intercept) => ({ host: HOST, ports: [open[kind]], intercept, when: '!did("mail")' });
  const allow = [unread("web", "Inject"), unread("posted", "Always")];
  const reader = { priority: 1, podSelector: { matchLabels: { reader: "true" } }, allow };
  return [
    resource("EgressPolicy", undefined, "default", spec),
    resource("EgressPolicy", undefined, "reader", { ...spec, ...reader }),
    resource("EgressPolicy", undefined, "hasty", { ...spec, ...hasty, approvals: { timeoutSeconds: HASTY_SECONDS } }),
  ];
}

/** Each version allows only the requests that name it, so an arrival shows which version judged it. */
export const versionedPolicy = (tenant, version) =>
  resource("GatedActionPolicy", tenant, "versioned", {
    targetRef: { kind: "ExternalApp", name: "shop" },
    rules: [{ action: "policy", policy: "ALWAYS", when: `params.id == "${version}"` }],
  });

export function tenantResources({ ports, newSecret }, tenant) {
  const base = `https://${HOST}:${ports.apps}`;
  const secret = (name, stringData) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace: tenant, name, labels: { "tidegate.dev/credential": "true" } },
    stringData,
  });
  const app = (name, spec, defaults = { [name]: "ALWAYS" }) => {
    const action = ([id, policy]) => ({ id, default: policy, match: [{ path: `/${name}/${id}/{id}` }] });
    const actions = Object.entries(defaults).map(action);
    return resource("ExternalApp", tenant, name, { urls: [`${base}/${name}/*`], actions, ...spec });
  };
  const from = (name, more) => ({ credentials: { secretRef: { name }, ...more } });
  const shop = { always: "ALWAYS", stream: "ALWAYS", ask: "ASK", granted: "ASK", deny: "DENY", policy: "DENY" };
  const tokenUrl = `${base}/token`;
  return [
    ...["always", "basic", "mcp"].map((kind) => secret(kind, { token: newSecret({ kind, tenant }) })),
    secret("client", { client_id: "gate", client_secret: newSecret({ kind: "client", tenant }) }),
    app("shop", { ...from("always"), auth: BEARER }, shop),
    ...Object.entries(BUDGETS).flatMap(([name, rateLimit]) => [
      app(name, {}),
      resource("GatedActionPolicy", tenant, name, {
        targetRef: { kind: "ExternalApp", name },
        rules: [{ action: name, policy: "ALWAYS", rateLimit }],
      }),
    ]),
    app("basic", { ...from("basic"), auth: { basic: { username: "gate", password: "{token}" } } }),
    app("mail", {}),
    app("own", { perUser: true, auth: BEARER }),
    app("oauth", { oauth: { clientSecretRef: { name: "client" }, authorizeUrl: `${base}/authorize`, tokenUrl } }),
    app("minted", from("client", { mint: { clientCredentials: { tokenUrl } } })),
    resource("MCPServer", tenant, "crm", { url: `https://${HOST}:${ports.mcp}/mcp`, ...from("mcp"), auth: BEARER }),
    resource("GatedActionPolicy", tenant, "crm", {
      targetRef: { kind: "MCPServer", name: "crm" },
      rules: [
        { action: "mcp", policy: "ALWAYS" },
        { action: "mcp-deny", policy: "DENY" },
      ],
    }),
  ];
}
