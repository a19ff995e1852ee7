// Each sends load through a proxy, and throws unless every answer was right.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:http2";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import WebSocket from "ws";
import { type Call, times } from "../calls.ts";
import { checkAnswer, type ProxyServer, Tunnel } from "../client.ts";
import { drive, type Load } from "../load.ts";
import type { Origin } from "../origin.ts";
import { writeScratch } from "../processes.ts";

export interface Run {
  proxy: ProxyServer;
  origin: Origin;
  call: Call;
  connections: number;
  seconds: number;
  /** Hosts that no proxy has seen. */
  hosts: string[];
}

async function inTunnels<T>(run: Run, use: (tunnels: Tunnel[]) => Promise<T>, protocol?: string): Promise<T> {
  const open = (): Promise<Tunnel> => Tunnel.open(run.proxy, run.call.host, undefined, protocol);
  const tunnels = await Promise.all(times(run.connections, open));
  const tls = tunnels[0]?.describe();
  try {
    return { ...(await use(tunnels)), tls };
  } finally {
    for (const tunnel of tunnels) tunnel.close();
  }
}

async function runHey({ proxy, call, connections, seconds }: Run, flags: string[]): Promise<Load> {
  const args = [
    ...["-z", `${seconds}s`, "-c", String(connections), "-x", `http://${proxy.host}:${proxy.port}`, "-m", call.method],
    // With a timeout, Go cancels each spare dial, and never stops making new ones.
    ...["-t", "0", ...flags],
    ...Object.entries(call.headers).flatMap(([name, value]) => ["-H", `${name}: ${value}`]),
    ...(call.body ? ["-D", writeScratch("body", call.body)] : []),
  ];
  const timeout = Math.ceil(seconds + 60) * 1000;
  const { stdout } = await promisify(execFile)("hey", [...args, `https://${call.host}${call.path}`], { timeout });
  const figure = (pattern: RegExp): number => Number(pattern.exec(stdout)?.[1]);
  const requests = figure(/Status code distribution:\s+\[200\]\s+(\d+) responses\s*$/);
  // That pattern fails if another status or an error follows.
  if (figure(/Total data:\s+(\d+)/) !== requests * call.answer.length)
    throw new Error(`Not every answer was a 200 of ${call.answer.length} bytes:\n${stdout}`);
  return {
    requests,
    perSecond: figure(/Requests\/sec:\s+(\S+)/),
    p50Ms: figure(/50% in (\S+)/) * 1000,
    // hey leaves it out below 100 requests.
    p99Ms: (figure(/99% in (\S+)/) || figure(/Slowest:\s+(\S+)/)) * 1000,
  };
}

/** hey checks neither certificate nor content, so one request in the middle of its load is checked for both. */
const hey = (run: Run, ...flags: string[]): Promise<Load> =>
  inTunnels({ ...run, connections: 1 }, async ([tunnel]) => {
    const witness = setTimeout(run.seconds * 500).then(() => tunnel?.verify(run.call));
    const [load] = await Promise.all([runHey(run, flags), witness]);
    return { ...load, requests: load.requests + 1 };
  });

const client = (run: Run): Promise<Load> =>
  inTunnels(run, (tunnels) => {
    const lanes = tunnels.map((tunnel) => [tunnel]);
    return drive(lanes, run.call, run.seconds);
  });

/** All streams share one connection. */
function http2(run: Run): Promise<Load> {
  async function send([tunnel]: Tunnel[]): Promise<Load> {
    const { socket } = tunnel as Tunnel;
    if (socket.alpnProtocol !== "h2") throw new Error("The proxy does not offer HTTP/2.");
    const session = connect(`https://${run.call.host}`, {
      createConnection: () => socket,
      settings: { initialWindowSize: 2 ** 22 },
    });
    await once(session, "connect");
    session.on("error", () => {}).setLocalWindowSize(2 ** 24);
    async function verify(call: Call): Promise<void> {
      const stream = session.request({ ":method": call.method, ":path": call.path, ...call.headers });
      await checkAnswer(call, (await once(stream, "response"))[0][":status"], stream);
    }
    const lanes = times(run.connections, () => [{ verify }]);
    return drive(lanes, run.call, run.seconds);
  }
  return inTunnels({ ...run, connections: 1 }, send, "h2");
}

/** A request is one message each way. */
const websocket = (run: Run): Promise<Load> =>
  inTunnels(run, async (tunnels) => {
    const { host, path } = run.call;
    const lanes = tunnels.map(async ({ socket }) => {
      const peer = new WebSocket(`wss://${host}${path}`, { createConnection: () => socket, perMessageDeflate: false });
      await once(peer, "open");
      peer.on("close", (code: number, reason: Buffer) => peer.emit("message", Buffer.from(`${code} ${reason}`)));
      async function verify({ body, answer }: Call): Promise<void> {
        peer.send(body, { binary: false });
        const [message] = await once(peer, "message");
        if (!answer.equals(message)) throw new Error(`A message got ${message.subarray(0, 300)}`);
      }
      return [{ verify }];
    });
    return drive(await Promise.all(lanes), run.call, run.seconds);
  });

function eachHost({ proxy, call, connections, hosts }: Run): Promise<Load> {
  const visits = hosts.map((host) => ({
    async verify(): Promise<void> {
      const tunnel = await Tunnel.open(proxy, host);
      await tunnel.verify({ ...call, host }).finally(() => tunnel.close());
    },
  }));
  const lanes = times(connections, (lane) => visits.filter((_, at) => at % connections === lane));
  return drive(lanes, call, 0);
}

export const GENERATORS = {
  hey: (run) => hey(run),
  heyAnew: (run) => hey(run, "-disable-keepalive"),
  client,
  once: (run) => client({ ...run, seconds: 0 }),
  /** The gate logs the tunnel, and sees no request. */
  splice: async (run) => ({
    ...(await client({ ...run, proxy: { ...run.proxy, trust: run.origin.trust } })),
    splices: run.connections,
  }),
  http2,
  websocket,
  eachHost,
} satisfies Record<string, (run: Run) => Promise<Load>>;

export type Generator = keyof typeof GENERATORS;

/**
 * Their requests are so cheap that opening the connections would show, so the clock starts later. At first hey opens
 * several times as many as it keeps. With slow requests, those in flight at that moment would distort more.
 */
export const WITH_LEAD_IN: Generator[] = ["hey", "http2", "websocket"];
