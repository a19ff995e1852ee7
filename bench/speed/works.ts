// The rows of the benchmark. Each is data: speed.ts runs them all alike.
import type { Manifest } from "../../test/support/rig/kubernetes.ts";
import * as calls from "../calls.ts";
import { type Call, KIB, MIB } from "../calls.ts";
import type { Generator } from "./generators.ts";
import * as manifests from "./manifests.ts";
import type { Targets } from "./targets.ts";

/** One work at one size. */
export interface Case {
  call: Call;
  /** Instead of the work's. */
  connections?: number;
  /** The sandbox's inject entries during a run. */
  entries?: Record<string, object>;
  /** How many requests a grant has let through when a run starts. */
  granted?: number;
  /** How many hosts each run gets that no proxy has seen. */
  freshHosts?: number;
  pauseSeconds?: number;
}

export interface Work {
  title: string;
  /** The small one, then the large one. They are made only when they are needed. */
  sizes: Record<string, () => Call | Case>;
  generator: Generator;
  /** How many requests are in flight. */
  connections: number;
  /** In force in every run. */
  manifests?: Manifest[];
  /** In force in this work's runs only, and what takes their place afterwards. */
  during?: { on: Manifest[]; off: Manifest[] };
  /** A word that each request's log line and audit row must have: "injected" by default. */
  logged?: string;
  peers?: string[];
  /** The size at which the slow peers and older Nodes run too. */
  compareAll?: string;
  /** Its runs are this many times as long. With 0 there is one run, and no warm-up. */
  length?: number;
  targets: Targets;
}

const BESIDE = ["Squid", "Floor"];
const KEPT = { generator: "hey", connections: 32 } as const;
const BULK = {
  generator: "client" as const,
  connections: 1,
  peers: BESIDE,
  targets: { squid: 1.5, floor: 1.1, either: true },
};
const MODEL = { generator: "client" as const, connections: 8, logged: "tokens", peers: ["Floor"] };
const GROWTH = { generator: "client", connections: 8, manifests: manifests.SHOP_APP, targets: { growth: 10 } } as const;

/** Sizes in bytes, under their names. */
function inBytes(small: number, large: number, make: (bytes: number) => Call): Work["sizes"] {
  const name = (bytes: number): string => (bytes < MIB ? `${bytes / KIB} KiB` : `${bytes / MIB} MiB`);
  return Object.fromEntries([small, large].map((bytes) => [name(bytes), () => make(bytes)]));
}

function counted(small: number, large: number, unit: string, make: (count: number) => Call | Case): Work["sizes"] {
  return Object.fromEntries(
    [small, large].map((count) => [`${count.toLocaleString("en")} ${unit}`, () => make(count)]),
  );
}

const pulls = (host?: string): Work["sizes"] => inBytes(KIB, 100 * KIB, (bytes) => calls.readPull(bytes, host));

export const WORKS: Record<string, Work> = {
  kept: {
    ...KEPT,
    title: "Kept-alive request",
    sizes: pulls(),
    peers: BESIDE,
    compareAll: "1 KiB",
    length: 2,
    targets: { squid: 1.5, p99: 1, memory: 150, httpMitmProxy: 3.5, mitmproxy: 13 },
  },
  new: {
    title: "New connection for each request",
    sizes: pulls(),
    generator: "heyAnew",
    connections: 32,
    peers: BESIDE,
    compareAll: "1 KiB",
    length: 1.5,
    targets: { squid: 2 },
  },
  download: {
    ...BULK,
    title: "Download",
    sizes: inBytes(MIB, 256 * MIB, calls.download),
    compareAll: "256 MiB",
    targets: { ...BULK.targets, mitmproxy: 3 },
  },
  compressed: { ...BULK, title: "Download in gzip", sizes: inBytes(MIB, 32 * MIB, calls.compressedDownload) },
  upload: { ...BULK, title: "Upload", sizes: inBytes(MIB, 64 * MIB, calls.upload), manifests: manifests.SHOP_APP },
  splice: {
    ...BULK,
    title: "Download in a splice",
    generator: "splice",
    logged: "spliced",
    sizes: inBytes(MIB, 256 * MIB, (bytes) => calls.download(bytes, calls.SPLICED)),
  },
  model: {
    ...MODEL,
    title: "Model call, 500 events out",
    manifests: manifests.MODEL_APP,
    targets: { floor: 1.5 },
    sizes: inBytes(100 * KIB, MIB, (bytes) => calls.callModel(bytes, calls.ANTHROPIC)),
  },
  "model-rule": {
    ...MODEL,
    title: "Model call under a rule on `body.model`",
    manifests: manifests.RULED_MODEL_APP,
    sizes: inBytes(100 * KIB, MIB, (bytes) => calls.callModel(bytes, calls.RULED)),
    targets: { floor: 3 },
  },
  http2: {
    title: "HTTP/2 on both sides",
    sizes: pulls(calls.HTTP2),
    generator: "http2",
    connections: 32,
    manifests: manifests.HTTP2_APP,
    targets: { plain: 1.5 },
  },
  websocket: {
    title: "WebSocket message",
    sizes: inBytes(KIB, 10 * KIB, calls.socketMessage),
    generator: "websocket",
    connections: 32,
    manifests: manifests.SHOP_APP,
    logged: "websocket",
    targets: { plain: 1, growth: 10 },
  },
  graphql: {
    ...KEPT,
    title: "GraphQL",
    sizes: counted(10, 100, "fields", calls.queryFields),
    targets: { plain: 2, growth: 10 },
  },
  mcp: {
    ...KEPT,
    title: "MCP tools/call",
    sizes: inBytes(2 * KIB, 20 * KIB, calls.callTool),
    manifests: manifests.MCP_SERVER,
    targets: { plain: 1.5, growth: 10 },
  },
  budget: {
    ...KEPT,
    title: "Request under a budget",
    sizes: { "1 KiB": () => calls.readPull(KIB, calls.BUDGETED) },
    manifests: manifests.BUDGETED_APP,
    length: 2,
    targets: { plain: 1.1 },
  },
  history: {
    ...KEPT,
    title: "Request under a history condition",
    sizes: { "1 KiB": () => calls.READ_PULL },
    during: manifests.HISTORY,
    length: 2,
    targets: { plain: 1.1 },
  },
  grant: {
    title: "ASK under a grant",
    generator: "client",
    connections: 1,
    logged: "grant",
    sizes: counted(10, 10_000, "earlier", (granted) => ({ call: calls.OPEN_ISSUE, granted })),
    targets: { plainWithDatabase: 10, flat: 1.2 },
  },
  host: {
    title: "First request to a new host",
    generator: "eachHost",
    connections: 1,
    targets: { plain: 55 },
    sizes: counted(1, 16, "at a time", (connections) => ({
      call: calls.readPull(KIB, calls.FRESH),
      connections,
      freshHosts: 48,
      entries: calls.tokenEntry(`*.${calls.FRESH}`),
    })),
  },
  pause: {
    title: "Request after a pause",
    generator: "once",
    connections: 1,
    length: 0,
    sizes: counted(5, 30, "s", (pauseSeconds) => ({ call: calls.READ_PULL, pauseSeconds })),
    targets: { handshakes: 0 },
  },
  gzip: {
    ...GROWTH,
    title: "Condition on a body in gzip",
    sizes: inBytes(100 * KIB, 1000 * KIB, calls.compressedNote),
  },
  list: { ...GROWTH, title: "Condition over a list", sizes: counted(1000, 10_000, "items", calls.orderItems) },
  inject: {
    title: "Inject entries, with 1 KiB of body each",
    generator: "client",
    connections: 8,
    sizes: counted(6, 60, "entries", calls.withEntries),
    targets: { growth: 10 },
  },
};
