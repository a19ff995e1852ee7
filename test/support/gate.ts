// The real data plane, compiler and approvals in the test's process. It can dial only loopback.
import { randomUUID } from "node:crypto";
import { onTestFinished } from "vitest";
import { compileManifests } from "../../cli/manifests/compile.ts";
import { parseManifests } from "../../cli/manifests/load.ts";
import { isClusterScoped } from "../../crds/names.ts";
import { Configuration } from "../../dataplane/configuration.ts";
import { startDataPlane } from "../../dataplane/data-plane.ts";
import { DialError } from "../../dataplane/exchange/failure.ts";
import { Approvals } from "../../lib/approvals/approvals.ts";
import { decide } from "../../lib/approvals/decide.ts";
import { listApprovals } from "../../lib/approvals/read.ts";
import { localBus } from "../../lib/bus/local-bus.ts";
import { createLog } from "../../lib/log.ts";
import { createAuthority, loadAuthority } from "../../lib/pki/authority.ts";
import { Leaves } from "../../lib/pki/leaves.ts";
import { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { generateKey, Keyring } from "../../lib/store/keyring.ts";
import { openPglite } from "../../lib/store/pglite.ts";
import { originDialer } from "./origin.ts";

export const gateAuthority = await loadAuthority(await createAuthority());
export const TOKEN = "sk_live_4eC39HqLyjWDarjtT1zdp7dc";

export const resource = (kind, name, spec, namespace = "team-a") => ({
  apiVersion: "tidegate.dev/v1alpha1",
  kind,
  metadata: isClusterScoped(kind) ? { name } : { name, namespace },
  spec,
});

export const secret = (name, stringData, namespace = "team-a") => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace, labels: { "tidegate.dev/credential": "true" } },
  stringData,
});

export const egress = (spec, name = "default") => resource("EgressPolicy", name, { namespaceSelector: {}, ...spec });

export const floor = (rules, spec = { provider: "github" }, name = "floor") =>
  resource("ClusterActionPolicy", name, { rules, ...spec });

export const policy = (rules, spec = {}, name = "shop") =>
  resource("GatedActionPolicy", name, { targetRef: { kind: "ExternalApp", name: "shop" }, rules, ...spec });

const BEARER = { headers: { Authorization: "Bearer {token}" } };

export const shop = (spec = {}, token = TOKEN) => [
  secret("shop", { token }),
  resource("ExternalApp", "shop", {
    urls: ["https://api.shop.test/v1/*"],
    credentials: { secretRef: { name: "shop" } },
    auth: BEARER,
    actions: [
      { id: "orders.read", default: "ALWAYS", match: [{ methods: ["GET"], path: "/v1/orders/{id}" }] },
      { id: "orders.refund", match: [{ methods: ["POST"], path: "/v1/orders/{id}/refund" }] },
      { id: "orders.delete", default: "DENY", match: [{ methods: ["DELETE"], path: "/v1/orders/{id}" }] },
      { id: "files", default: "ALWAYS", match: [{ path: "/v1/files/{path...}" }] },
    ],
    ...spec,
  }),
];

/** The same as the platform's. */
export const sharedShop = (spec = {}, token = TOKEN) => [
  secret("shop", { token }, "tidegate-system"),
  resource("ClusterExternalApp", "shop", { namespaceSelector: {}, ...shop(spec)[1].spec }),
];

/** The shop with everything allowed, for tests of the relay. */
export const openShop = (spec = {}, token = TOKEN) => [
  ...shop({ urls: ["https://api.shop.test/*"], actions: [], ...spec }, token),
  policy([{ action: "*", policy: "ALWAYS" }]),
];

export const crm = (rules, spec = {}) => [
  secret("crm", { token: TOKEN }),
  resource("MCPServer", "crm", {
    url: "https://mcp.crm.test/mcp",
    credentials: { secretRef: { name: "crm" } },
    auth: BEARER,
    ...spec,
  }),
  ...(rules ? [policy(rules, { targetRef: { kind: "MCPServer", name: "crm" } }, "crm")] : []),
];

/** Most tests are not about hosts, so they get a policy that allows all, unless they ask for the `assumed` one. */
export const withEgress = (resources) =>
  resources.some(({ kind }) => kind === "EgressPolicy")
    ? resources
    : [...resources, egress({ allow: [{ host: "*" }] })];

export function compile(resources, { assumed = false, ...options } = {}) {
  const text = (assumed ? resources : withEgress(resources)).map((any) => JSON.stringify(any)).join("\n---\n");
  const manifests = parseManifests(text ? [{ name: "test.yaml", text }] : []);
  if (manifests.errors.length > 0) throw new Error(JSON.stringify(manifests.errors, null, 2));
  return compileManifests(manifests, { namespaces: ["team-a", "team-b"], ...options });
}

export const sandbox = (fields = {}) => ({
  uid: randomUUID(),
  namespace: "team-a",
  id: "agent",
  user: "ada@example.com",
  labels: {},
  addresses: ["127.0.0.1"],
  terminating: false,
  ...fields,
});

/** One for each worker, which ends it. */
let database: ReturnType<typeof openPglite> | undefined;

async function openApprovals(log, twin) {
  database ??= openPglite();
  const store = { db: await database, keyring: new Keyring(generateKey()), bus: localBus(), ...twin?.store, log };
  const approvals = new Approvals(store);
  onTestFinished(() => approvals.close());
  return { store, approvals };
}

/** Records every dial, and makes none that leaves loopback. */
function loopbackDialer(dials) {
  const guarded =
    (dial) =>
    async (route, ...rest) => {
      dials.push({ addresses: route.addresses, port: route.port });
      if (route.addresses.every((address) => /^127\.|^::1$/.test(address))) return dial(route, ...rest);
      throw new DialError("connect", Object.assign(new Error("not loopback"), { code: "ENETUNREACH" }));
    };
  return { tcp: guarded(originDialer.tcp), tls: guarded(originDialer.tls) };
}

/** `origins` maps host names to stand-ins, as --connect-to does. `dns` is the only resolver. `twin` is another replica. */
export async function startGate(resources, { origins = {}, dns = {}, asks = false, twin, ...options } = {}) {
  const lines = [];
  const log = createLog({ write: (line) => lines.push(JSON.parse(line)) });
  const { store, approvals } = asks
    ? await openApprovals(log, twin)
    : { approvals: { cancel: async () => {}, expireParked: async () => {} } };
  const configuration = new Configuration();
  const sandboxes = new SandboxIndex();
  const tenant = randomUUID();
  const uidOf = twin?.uidOf ?? ((namespace = "team-a") => `${tenant}-${namespace}`);
  const gate = {
    lines,
    store,
    configuration,
    sandboxes,
    uidOf,
    sandbox: twin?.sandbox ?? sandbox(),
    dials: [],
    audited: [],
    entries: {},
  };
  gate.apply = (next) => {
    const { cluster, namespaces } = compile(next, options);
    configuration.replace(
      cluster,
      namespaces.map((namespace) => ({ ...namespace, uid: uidOf(namespace.name) })),
    );
  };
  gate.apply(resources);
  sandboxes.put(gate.sandbox);

  const leaves = new Leaves(gateAuthority);
  const anyPort = { host: "127.0.0.1", port: 0 };
  const plane = await startDataPlane({
    listen: anyPort,
    configuration,
    sandboxes,
    approvals,
    store: () => store,
    log,
    leaves: { contextFor: (host, _generation, minter) => leaves.contextFor(host, minter) },
    entriesOf: (owner) => gate.entries[owner.sandbox] ?? [],
    audit: (record) => gate.audited.push(record),
    connectTo: Object.entries(origins).map(([host, { port }]) => ({ host, toHost: "127.0.0.1", toPort: port })),
    resolve: async (name) => dns[name] ?? Promise.reject(Object.assign(new Error(name), { code: "ENOTFOUND" })),
    dialer: loopbackDialer(gate.dials),
    ...options,
  });
  onTestFinished(() => plane.drain(0));
  return Object.assign(gate, {
    plane,
    port: plane.address.port,
    socksPort: (await plane.listenSocks(anyPort)).port,
    records: () => lines.filter(({ event }) => event.startsWith("egress_")),
    approvals: async (state) => (await listApprovals(store, uidOf(), { state, limit: 500 })).items,
    decide: ({ id }, choice, decider = { name: "grace", groups: [] }) =>
      decide(store, { namespaceUid: uidOf(), id, decider, choice }),
  });
}
