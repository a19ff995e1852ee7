// What a sandbox waits for before its workload starts.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import type { IncomingMessage } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { SIDECAR_PORTS, TRUST_FILES } from "../../lib/sandbox/wiring.ts";
import { logLine } from "./log.ts";

// An import would also load Node's WebSocket client, which costs 10 MiB for as long as `enter` runs.
const { get } = process.getBuiltinModule("node:http");
const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 1000;
const ANSWER_MS = 15_000;

/** Tries until it works, and logs each new reason why it does not. */
export async function until<T>(what: string, attempt: () => Promise<T>): Promise<T> {
  let said: string | undefined;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
    try {
      return await attempt();
    } catch (error) {
      const reason = (error as Error).message;
      if (reason !== said) logLine({ event: "waiting", for: what, reason }, process.stderr);
      said = reason;
    }
    await delay(pause);
  }
}

/** The body of a 200. Each call has its own connection, so that a Service can pick another replica. */
export async function ask(url: string): Promise<string> {
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    get(url, { agent: false, signal: AbortSignal.timeout(ANSWER_MS) }, resolve).on("error", reject);
  });
  const body = await text(response);
  if (response.statusCode === 200) return body;
  throw new Error(`${response.statusCode}: ${body.trim().slice(0, 500)}`);
}

/** The kubelet may have mounted a copy from before the rotation that the webhook already knew of. */
export function untilTrusted(folder: string, generation: number): Promise<void> {
  return until("the trust bundle", async () => {
    const mounted = Number(await readFile(join(folder, TRUST_FILES.generation), "utf8"));
    if (!(mounted >= generation)) throw new Error(`It is of generation ${mounted}, and ${generation} is needed.`);
  });
}

export function untilSidecar(): Promise<void> {
  return until("the sidecar", async () => {
    const socket = connect(SIDECAR_PORTS.health, "127.0.0.1");
    await once(socket, "connect").finally(() => socket.destroy());
  });
}
