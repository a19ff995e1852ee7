// The agent's side: unmodified clients that know only the sandbox's environment.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import { fetch, ProxyAgent, type RequestInit } from "undici";
import type { Cleanup } from "../local/cleanup.ts";
import { scratchFolder } from "../state/state.ts";

export interface Reply {
  status: number;
  body: string;
}

const execute = promisify(execFile);

export async function requireCurl(): Promise<void> {
  await execute("curl", ["--version"]).catch(() => {
    throw new Error("the demo needs curl, which is not on PATH.");
  });
}

/** Runs a command line in the sandbox's environment, and resolves to its output. */
export type Shell = (line: string) => Promise<string>;

export function shellIn(env: NodeJS.ProcessEnv): Shell {
  // It keeps the command lines short, and the user's own .curlrc out of the demo.
  const home = scratchFolder();
  home.write(".curlrc", 'silent\nshow-error\nwrite-out = "\\n%{http_code}"\n');
  return async (line) => (await execute("sh", ["-c", line], { env: { ...env, CURL_HOME: home.path() } })).stdout;
}

export function replyOf(curlOutput: string): Reply {
  const end = curlOutput.lastIndexOf("\n");
  return { status: Number(curlOutput.slice(end + 1)), body: curlOutput.slice(0, end).trim() };
}

export async function connectMcp(url: string, env: NodeJS.ProcessEnv, cleanup: Cleanup): Promise<Client> {
  const ca = readFileSync(env.NODE_EXTRA_CA_CERTS ?? "");
  const dispatcher = new ProxyAgent({ uri: env.HTTPS_PROXY ?? "", requestTls: { ca } });
  cleanup.add(() => dispatcher.destroy());
  const throughGate: FetchLike = (target, init) =>
    fetch(target, { ...(init as RequestInit), dispatcher }) as Promise<Response>;
  const client = new Client({ name: "demo-agent", version: "1.0.0" });
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { fetch: throughGate }));
  cleanup.add(() => client.close());
  return client;
}
