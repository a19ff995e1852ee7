import { once } from "node:events";
import { createConnection } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { type ConnectionOptions, connect, DebugEvents, type NatsConnection } from "nats";
import { endpointOf } from "../endpoint.ts";
import type { Log } from "../log.ts";
import type { Bus } from "./bus.ts";
import { localBus } from "./local-bus.ts";

const PREFIX = "tidegate.";
const RETRY_MS = 1000;
const CONNECT_MS = 2000;

/** A bus between processes. While NATS is down it still reaches this process's listeners, and keeps reconnecting. */
export async function natsBus(url: string, log: Log): Promise<Bus> {
  const options = connectionOptions(url);
  const local = localBus();
  const closing = new AbortController();
  let connection: NatsConnection | undefined;
  let reportedDown = false;

  function reportDown(reason: string): void {
    if (!reportedDown && !closing.signal.aborted) log.warn({ event: "bus_disconnected", reason });
    reportedDown = true;
  }

  async function dial(): Promise<void> {
    try {
      await greeting(new URL(url));
      connection = await connect(options);
      void closeWhenStale(connection);
      if (closing.signal.aborted) return await connection.close();
      connection.subscribe(`${PREFIX}>`, {
        callback: (error, message) => error ?? local.publish(message.subject.slice(PREFIX.length), message.string()),
      });
      // A flush is never settled if the connection closes first.
      await Promise.race([connection.flush(), connection.closed()]);
      if (connection.isClosed()) return;
      log.info({ event: "bus_connected" });
      reportedDown = false;
    } catch (error) {
      reportDown((error as Error).message);
    }
  }

  // The client's own reconnection covers neither the first connection nor a close after a server's error.
  async function stayConnected(): Promise<void> {
    while (!closing.signal.aborted) {
      if (connection) reportDown((await connection.closed())?.message ?? "the connection ended");
      connection = undefined;
      if (await delay(RETRY_MS, true, { signal: closing.signal }).catch(() => false)) await dial();
    }
  }

  await dial();
  void stayConnected();
  return {
    publish(topic, id): void {
      local.publish(topic, id);
      if (connection?.isClosed() === false) connection.publish(PREFIX + topic, id);
    },
    subscribe: local.subscribe,
    async close(): Promise<void> {
      closing.abort();
      await Promise.all([connection?.close(), local.close()]);
    },
  };
}

/** The client leaves its socket open when it gives up on a server that says nothing, so it meets only one that speaks. */
async function greeting(url: URL): Promise<void> {
  const socket = createConnection(endpointOf(url, 4222));
  socket.setTimeout(CONNECT_MS, () => socket.destroy(new Error("the server does not answer")));
  await once(socket, "readable").finally(() => socket.destroy());
}

/** After unanswered pings the client first waits for its writes to leave, which to a dead peer they may never do. */
async function closeWhenStale(connection: NatsConnection): Promise<void> {
  for await (const { type } of connection.status()) if (type === DebugEvents.StaleConnection) await connection.close();
}

/** The client takes only the host and port from a URL. `tlsca` names a file of roots, as the nats command's flag does. */
function connectionOptions(text: string): ConnectionOptions {
  const url = URL.parse(text);
  if (!url?.host || !["nats:", "tls:"].includes(url.protocol))
    throw new Error("The NATS URL must look like nats://HOST:4222, or tls://HOST:4222 to require TLS.");
  const user = decodeURIComponent(url.username);
  const pass = decodeURIComponent(url.password);
  return {
    servers: url.host,
    name: "tidegate",
    noEcho: true,
    reconnect: false,
    timeout: CONNECT_MS,
    pingInterval: 3000,
    ...(url.protocol === "tls:" && { tls: { caFile: url.searchParams.get("tlsca") ?? undefined } }),
    ...(pass ? { user, pass } : user && { token: user }),
  };
}
