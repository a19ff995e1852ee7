// A sandbox's HTTP client. It keeps tunnels open, as real ones do, and writes each request into the ledger.
import { once } from "node:events";
import { request as plainRequest } from "node:http";
import { Agent, request } from "node:https";
import { connect, createSecureContext } from "node:tls";
import { now } from "./ledger.ts";
import { HOST } from "./origins.ts";

const PATIENCE_MS = 120_000;
const SHOP = ["always", "stream", "ask", "granted", "deny", "policy"];

async function tunnel({ host, port }, localAddress, authority, secureContext) {
  const connecting = plainRequest({ host, port, localAddress, method: "CONNECT", path: authority, agent: false });
  const [{ statusCode, headers }, socket] = await once(connecting.end(), "connect");
  if (statusCode === 200) return connect({ socket: socket.setNoDelay(), host: HOST, secureContext });
  socket.destroy();
  throw Object.assign(new Error("refused"), { status: statusCode, refusal: headers["x-tidegate-error"] });
}

function shapeOf(ports, kind, id, { needs, amount }) {
  if (kind.startsWith("mcp")) {
    const call = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: kind, arguments: { id } } };
    return { port: ports.mcp, path: "/mcp", body: JSON.stringify(call) };
  }
  const path = `/${SHOP.includes(kind) ? "shop" : kind}/${kind}/${needs ?? id}${amount ? `?amount=${amount}` : ""}`;
  return { port: ports[kind] ?? ports.apps, path, body: kind === "ask" ? JSON.stringify({ id }) : undefined };
}

export function createClient(ledger, ports, ca) {
  const secureContext = createSecureContext({ ca });
  let ids = 0;
  const newId = () => `request-${ids++}`;

  function agentFor(sandbox, replica) {
    sandbox.agents ??= {};
    sandbox.agents[replica.id] ??= Object.assign(new Agent({ keepAlive: true, maxFreeSockets: 32, timeout: 20_000 }), {
      createConnection({ port }, done) {
        const opening = tunnel(replica, sandbox.address, `${HOST}:${port}`, secureContext);
        opening.then((socket) => done(null, socket), done);
      },
    });
    return sandbox.agents[replica.id];
  }

  /** Never rejects. With `leaveAfterMs`, the client hangs up unless it has been answered by then. */
  async function send(sandbox, replica, kind, { id = newId(), leaveAfterMs = PATIENCE_MS, fresh, ...more } = {}) {
    const { namespace: tenant, name, user } = sandbox;
    const [number, from] = [ledger.attempts.length, now()];
    const attempt = { number, id, kind, tenant, sandbox: name, user, replica: replica.id, from, to: Infinity, ...more };
    ledger.attempts.push(attempt);
    const { port, path, body } = shapeOf(ports, kind, id, more);
    const headers = {
      "x-request-id": number,
      ...(kind === "entry" && { authorization: "Bearer placeholder" }),
      ...(body && { "content-type": "application/json" }),
      ...(more.session && { "x-tidegate-session": more.session }),
      ...(fresh && { connection: "close" }),
    };
    const signal = AbortSignal.timeout(Math.round(leaveAfterMs));
    const options = { host: HOST, port, path, headers, signal, method: body ? "POST" : "GET" };
    let text = "";
    try {
      const sent = request({ ...options, agent: agentFor(sandbox, replica) }).on("error", () => {});
      const [response] = await once(sent.end(body), "response", { signal });
      text = response.rawHeaders.join("\n");
      for await (const chunk of response) text += chunk;
      Object.assign(attempt, { status: response.statusCode, error: response.headers["x-tidegate-error"] });
    } catch (error) {
      Object.assign(
        attempt,
        error.status ? { status: error.status, error: error.refusal } : { failure: error.message },
      );
    }
    ledger.seen.sandbox.push(text);
    return { ...Object.assign(attempt, { to: now() }), text, passed: attempt.status === 200 && !attempt.error };
  }

  const hangUp = (sandbox) => {
    for (const agent of Object.values(sandbox.agents ?? {})) agent.destroy();
  };
  return { send, newId, hangUp };
}
