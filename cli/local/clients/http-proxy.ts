// Preloaded with fetch-proxy.cts: sends node:http and node:https through the proxy, as NODE_USE_ENV_PROXY does.
import http, { type Agent, type ClientRequest, type ClientRequestArgs } from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";

type Done = (error: Error | null, socket: Duplex) => void;

/** Clients that read the proxy variables themselves, such as axios and gRPC, already talk to the proxy. */
function isDirect({ socketPath, host, port }: ClientRequestArgs, proxy: URL): boolean {
  const exempt = (process.env.no_proxy ?? process.env.NO_PROXY ?? "").split(/[\s,]+/);
  const isProxy = Number(port) === Number(proxy.port) && [host, `[${host}]`].includes(proxy.hostname);
  return Boolean(socketPath) || isProxy || exempt.some((name) => name === "*" || name === host);
}

function tunnelling(Base: typeof http.Agent, proxy: URL): Agent {
  class Tunnelling extends Base {
    override createConnection(options: ClientRequestArgs, done: Done): Duplex | null | undefined {
      if (isDirect(options, proxy)) return super.createConnection(options);
      const path = `${options.host?.includes(":") ? `[${options.host}]` : options.host}:${options.port}`;
      const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString("base64");
      const headers = { host: path, "proxy-authorization": `Basic ${login}` };
      const fail = done as (error: Error) => void;
      const request = http.request(proxy.origin, { method: "CONNECT", path, headers, agent: new http.Agent() });
      request.on("error", fail).end();
      request.once("connect", ({ statusCode, headers }, socket) => {
        const secure = (): Duplex => super.createConnection({ ...options, socket } as object) as Duplex;
        if (statusCode === 200) return done(null, Base === http.Agent ? socket : secure());
        socket.destroy();
        fail(new Error(`Tidegate refused a tunnel to ${path}: ${statusCode} ${headers["x-tidegate-error"]}`));
      });
      return undefined;
    }
  }
  // As Node's own global agents.
  return new Tunnelling({ keepAlive: true, scheduling: "lifo", timeout: 5000 });
}

export function useProxy(proxyUrl: string, replaceAgents: boolean): void {
  for (const protocol of [http, https] as {
    -readonly [Key in keyof typeof http]: (typeof http)[Key];
  }[]) {
    if (replaceAgents) protocol.globalAgent = tunnelling(protocol.Agent, new URL(proxyUrl));
    // The ws package dials by itself unless it is given an agent, on every version of Node.
    const request = protocol.request as (...args: unknown[]) => ClientRequest;
    protocol.request = (first: unknown, ...rest: unknown[]): ClientRequest => {
      const { agent, headers } = (first ?? {}) as { agent?: unknown; headers?: Record<string, unknown> };
      const dialsItself = !agent && headers?.Upgrade === "websocket";
      return request(dialsItself ? { ...(first as object), agent: protocol.globalAgent } : first, ...rest);
    };
  }
}
