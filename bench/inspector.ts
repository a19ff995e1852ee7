// Looks into one stretch of a process's life, which --cpu-prof cannot do.
import { once } from "node:events";
import type { Profiler } from "node:inspector";
import { WebSocket } from "undici";
import { nextPort } from "./processes.ts";
import { saveResult, table } from "./results.ts";

export interface Inspector {
  /** For the process that is to be profiled. */
  flag: string;
  /** Writes NAME.cpuprofile, for Chrome's DevTools or speedscope, and prints the costliest functions. */
  profile<T>(name: string, during: () => Promise<T>): Promise<T>;
  /** How often the functions of this name are called. Counting slows the process down. */
  countCalls(name: string, during: () => Promise<unknown>): Promise<number>;
}

function costliest({ nodes }: Profiler.Profile): string {
  const samples = new Map<string, number>();
  for (const { callFrame, hitCount = 0 } of nodes) {
    const { functionName, url, lineNumber } = callFrame;
    const place = url && `${url.replace(/.*\/(dist|node_modules)\//, "")}:${lineNumber + 1}`;
    const key = `${functionName || "(anonymous)"} ${place}`;
    if (functionName !== "(idle)") samples.set(key, (samples.get(key) ?? 0) + hitCount);
  }
  const total = [...samples.values()].reduce((sum, count) => sum + count);
  const top = [...samples].sort((a, b) => b[1] - a[1]).slice(0, 30);
  return table(
    ["Function", "Own time, %"],
    top.map(([key, count]) => [key, ((100 * count) / total).toFixed(1)]),
  );
}

type Reply = Profiler.StopReturnType & Profiler.TakePreciseCoverageReturnType;
type Ask = (method: string, params?: object) => Promise<Reply>;

async function attached<T>(address: string, use: (ask: Ask) => Promise<T>): Promise<T> {
  const [target] = (await (await fetch(`http://${address}/json`)).json()) as [{ webSocketDebuggerUrl: string }];
  const socket = new WebSocket(target.webSocketDebuggerUrl);
  await once(socket, "open");
  const ask: Ask = async (method, params) => {
    socket.send(JSON.stringify({ id: 1, method: `Profiler.${method}`, params }));
    return JSON.parse((await once(socket, "message"))[0].data).result;
  };
  await ask("enable");
  return use(ask).finally(() => socket.close());
}

export function createInspector(): Inspector {
  const address = `127.0.0.1:${nextPort()}`;
  return {
    flag: `--inspect=${address}`,
    profile: (name, during) =>
      attached(address, async (ask) => {
        await ask("setSamplingInterval", { interval: 500 });
        await ask("start");
        const result = await during();
        const { profile } = await ask("stop");
        console.log(`\n${saveResult(`${name}.cpuprofile`, profile)}\n${costliest(profile)}`);
        return result;
      }),
    countCalls: (name, during) =>
      attached(address, async (ask) => {
        await ask("startPreciseCoverage", { callCount: true });
        await during();
        const { result } = await ask("takePreciseCoverage");
        await ask("stopPreciseCoverage");
        const named = result.flatMap(({ functions }) => functions).filter(({ functionName }) => functionName === name);
        return named.reduce((sum, { ranges }) => sum + (ranges[0]?.count ?? 0), 0);
      }),
  };
}
