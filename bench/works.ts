// What is asked of each proxy, and the only right answers.
import { randomBytes } from "node:crypto";

export const GITHUB = "api.github.com";
export const MCP = "mcp.crm.test";
/** No app has this host, so Tidegate splices its tunnels. */
export const SPLICED = "spliced.test";
/** A second GitHub, so that its budget costs the first nothing. */
export const BUDGETED = "budget.github.test";
export const HOSTS = [GITHUB, MCP, SPLICED, BUDGETED];

/** Shaped like GitHub's. The client never sends it, and the origin answers 401 without it. */
export const TOKEN = `ghp_${randomBytes(18).toString("hex")}`;

export interface Call {
  host: string;
  method: "GET" | "POST";
  path: string;
  headers: Record<string, string>;
  body?: string;
  answerType: string;
  answer: Buffer;
}

/** JSON of exactly this many bytes, filled up with prose. */
function sized(bytes: number, around: (text: string) => object): string {
  const prose = "The gate should hold the request until a person has looked at it, and then pass it on. ".repeat(40);
  return JSON.stringify(around(prose.slice(0, bytes - JSON.stringify(around("")).length)));
}

const pull = (body: string): object => ({
  url: `https://${GITHUB}/repos/acme/shop/pulls/1347`,
  id: 2093481755,
  number: 1347,
  state: "open",
  title: "Retry a refund after a timeout",
  user: { login: "ada", id: 583231, type: "User", site_admin: false },
  labels: [{ id: 208045946, name: "bug", color: "f29513", default: true }],
  head: { ref: "retry-refund", sha: "6dcb09b5b57875f334f61aebed695e2e4193db5e" },
  base: { ref: "main", sha: "c3d0be41ecbe669545ee3e94d31ed9a4bc91ee3c" },
  created_at: "2026-01-26T19:01:12Z",
  body,
});

export const READ_PULL: Call = {
  host: GITHUB,
  method: "GET",
  path: "/repos/acme/shop/pulls/1347",
  headers: { Accept: "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28" },
  answerType: "application/json",
  answer: Buffer.from(sized(1024, pull)),
};

const CALL_TOOL: Call = {
  host: MCP,
  method: "POST",
  path: "/mcp",
  headers: {
    Accept: "application/json, text/event-stream",
    "Content-Type": "application/json",
    "MCP-Protocol-Version": "2025-06-18",
  },
  body: sized(2048, (text) => ({
    jsonrpc: "2.0",
    id: 7,
    method: "tools/call",
    params: {
      name: "add_note",
      arguments: { contact: 48213, tags: ["refund", "follow-up"], due: { date: "2026-02-01", remind: true }, text },
    },
  })),
  answerType: "application/json",
  answer: Buffer.from(
    sized(1024, (text) => ({ jsonrpc: "2.0", id: 7, result: { content: [{ type: "text", text }] } })),
  ),
};

/** The catalog's default for it is ASK. */
export const OPEN_ISSUE: Call = {
  ...READ_PULL,
  method: "POST",
  path: "/repos/acme/shop/issues",
  headers: { ...READ_PULL.headers, "Content-Type": "application/json" },
  body: sized(1024, (body) => ({ title: "A refund timed out", labels: ["bug"], body })),
};

let archive: Buffer | undefined;
/** Random bytes, as in a compressed archive. Zeros would flatter a scrubber. */
export const DOWNLOAD: Call = {
  ...READ_PULL,
  path: "/repos/acme/shop/tarball/main",
  answerType: "application/x-gzip",
  get answer(): Buffer {
    archive ??= randomBytes(256 * 2 ** 20);
    return archive;
  },
};

export interface Work {
  title: string;
  call: Call;
  connections: number;
  keepAlive: boolean;
}

export const WORKS = {
  kept: { title: "Kept-alive request, 1 KiB", call: READ_PULL, connections: 32, keepAlive: true },
  new: { title: "New connection for each request", call: READ_PULL, connections: 32, keepAlive: false },
  download: { title: "Download of 256 MiB", call: DOWNLOAD, connections: 1, keepAlive: true },
  mcp: { title: "MCP tools/call, 2 KiB", call: CALL_TOOL, connections: 32, keepAlive: true },
  budget: {
    title: "Kept-alive request under a budget",
    call: { ...READ_PULL, host: BUDGETED },
    connections: 32,
    keepAlive: true,
  },
  history: {
    title: "Kept-alive request under a history condition",
    call: READ_PULL,
    connections: 32,
    keepAlive: true,
  },
} satisfies Record<string, Work>;

export type WorkName = keyof typeof WORKS;
