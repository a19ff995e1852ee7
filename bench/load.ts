// Sends load through a proxy, and throws unless every answer was right.
import { execFile } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { type ProxyServer, Tunnel } from "./client.ts";
import { percentile } from "./results.ts";
import { type Call, DOWNLOAD, type Work } from "./works.ts";

export interface Load {
  requests: number;
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
}

/** Each lane keeps one request in flight, and takes its tunnels in turn. */
export async function drive(lanes: Tunnel[][], call: Call, seconds: number): Promise<Load> {
  const times: number[] = [];
  const start = performance.now();
  const loop = async (tunnels: Tunnel[]): Promise<void> => {
    for (let turn = 0; turn < tunnels.length || performance.now() < start + seconds * 1000; turn++) {
      const sent = performance.now();
      await tunnels[turn % tunnels.length]?.verify(call);
      times.push(performance.now() - sent);
    }
  };
  await Promise.all(lanes.map(loop));
  const perSecond = (times.length * 1000) / (performance.now() - start);
  return { requests: times.length, perSecond, p50Ms: percentile(times, 50), p99Ms: percentile(times, 99) };
}

async function hey(proxy: ProxyServer, { call, connections, keepAlive }: Work, seconds: number): Promise<Load> {
  const args = [
    ...["-z", `${seconds}s`, "-c", String(connections), "-x", `http://${proxy.host}:${proxy.port}`, "-m", call.method],
    // With a timeout, Go cancels each spare dial, and never stops making new ones.
    ...["-t", "0"],
    ...Object.entries(call.headers).flatMap(([name, value]) => ["-H", `${name}: ${value}`]),
    ...(call.body ? ["-d", call.body] : []),
    ...(keepAlive ? [] : ["-disable-keepalive"]),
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

export async function sendLoad(proxy: ProxyServer, work: Work, seconds: number): Promise<Load & { tls: string }> {
  const tunnel = await Tunnel.open(proxy, work.call.host);
  const tls = tunnel.describe();
  try {
    if (work.call === DOWNLOAD) return { ...(await drive([[tunnel]], DOWNLOAD, seconds)), tls };
    // hey checks neither certificate nor content, so one request in the middle of its load is checked for both.
    const witness = setTimeout(seconds * 500).then(() => tunnel.verify(work.call));
    const [load] = await Promise.all([hey(proxy, work, seconds), witness]);
    return { ...load, requests: load.requests + 1, tls };
  } finally {
    tunnel.close();
  }
}
