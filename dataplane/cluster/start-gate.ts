// Addresses get reused, and each replica has a watch of its own. So a sandbox's workload waits here until every ready
// replica takes its address for its UID. Replicas ask each other directly, which works while PostgreSQL is down.

import { once } from "node:events";
import { createServer, get, type IncomingMessage } from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { text } from "node:stream/consumers";
import { TLSSocket } from "node:tls";
import { SELF_HOST } from "../../crds/names.ts";
import { canonicalAddress } from "../../lib/destination/host.ts";
import { systemResolver } from "../../lib/destination/resolver.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import { isReady, type ReplicaPod } from "../../lib/kube/replica-pods.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { CA_LABEL } from "../../lib/sandbox/wiring.ts";
import type { Configuration } from "../configuration.ts";
import { type Refusal, refusalResponse } from "../exchange/refusal.ts";
import type { Limits } from "../limits/limits.ts";
import { keepFor, keepToRefuse } from "../listeners/admission.ts";
import type { LeafSource } from "../listeners/intercept.ts";
import { GREETING_MS } from "../listeners/peek.ts";
import { outsideAddresses } from "../sidecar/outside.ts";

const WATCH_WAIT_MS = 2000;
const PEER_MS = 5000;

export interface StartGateOptions {
  /** Every replica listens on the same port. */
  listen: Endpoint;
  sandboxes: SandboxIndex;
  configuration: Pick<Configuration, "policySet">;
  replicas: { all(): ReplicaPod[] };
  leaves: LeafSource;
  limits: Pick<Limits, "held">;
}

/** Rejects with the replica's reason. One that refuses connections is stopping, and takes none from the sandbox either. */
async function askReplica({ metadata, status }: ReplicaPod, port: number, path: string): Promise<void> {
  const request = get({ host: status?.podIP, port, path, agent: false, signal: AbortSignal.timeout(PEER_MS) });
  request.on("error", () => {});
  try {
    const [response] = (await once(request, "response")) as [IncomingMessage];
    const reason = await text(response);
    if (response.statusCode !== 200) throw new Error(reason);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ECONNREFUSED") return;
    throw new Error(`Replica ${metadata.name}: ${reasonOf(error)}`);
  }
}

export async function serveStartGate(options: StartGateOptions): Promise<{ port: number; close(): void }> {
  const { sandboxes, configuration, replicas } = options;
  // A sandbox that asks in a loop gets one round of questions at a time, and none after a yes.
  const rounds = new WeakMap<Sandbox, Promise<unknown>>();
  // It remembers, so such a loop does not become a flood of look-ups either.
  const outside = outsideAddresses(systemResolver());

  async function recognize(uid: string, address: string): Promise<Sandbox> {
    const identity = await sandboxes.awaitIdentity(address, WATCH_WAIT_MS);
    if (identity.kind !== "sandbox" || identity.sandbox.uid !== uid)
      throw new Error(
        `The address ${address} is not known to be this pod's. If it is not, the network rewrites source addresses.`,
      );
    if (!configuration.policySet(identity.sandbox.namespace)) throw new Error("The namespace is not configured yet.");
    return identity.sandbox;
  }

  async function everywhere(uid: string, address: string): Promise<void> {
    const sandbox = await recognize(uid, address);
    if (!rounds.has(sandbox)) {
      const path = `/known/${uid}/${encodeURIComponent(address)}`;
      const ready = replicas.all().filter(isReady);
      const round = Promise.all(ready.map((replica) => askReplica(replica, port, path)));
      rounds.set(sandbox, round);
      round.catch(() => rounds.delete(sandbox));
    }
    await rounds.get(sandbox);
  }

  async function answer({ url = "", socket }: IncomingMessage): Promise<string> {
    const [, question, uid = "", address = ""] = url.split("/").map(decodeURIComponent);
    if (question === "start") await everywhere(uid, canonicalAddress(socket.remoteAddress ?? ""));
    else if (question === "known") await recognize(uid, address);
    // For restricted mode and `tidegate doctor`: addresses at which any pod that is not locked in gets an answer.
    else if (question === "outside") return (await outside()).join();
    else throw new Error("This port serves only Tidegate's own containers.");
    return "ok";
  }

  /** For `tidegate doctor`: a handshake, and nothing after it. */
  async function showCertificate(_request: IncomingMessage, socket: Socket): Promise<void> {
    socket.on("error", () => {}).setTimeout(GREETING_MS, () => socket.destroy());
    const identity = sandboxes.identify(socket.remoteAddress ?? "");
    if (identity.kind !== "sandbox") throw new Error("It is no sandbox.");
    const secureContext = await options.leaves.contextFor(SELF_HOST, identity.sandbox.labels[CA_LABEL]);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    const tls = new TLSSocket(socket, { isServer: true, secureContext });
    tls.on("error", () => {}).on("secure", () => tls.end().resume());
  }

  const refusals = new WeakMap<Socket, Refusal>();
  const asked = new WeakSet<Socket>();
  const server = createServer({ requestTimeout: GREETING_MS }, (request, response) => {
    // Node would start on every request of a pipeline, although the first answer closes the connection.
    if (asked.has(request.socket)) return void request.socket.destroy();
    asked.add(request.socket);
    response.setHeader("connection", "close");
    const refusal = refusals.get(request.socket);
    if (refusal) {
      const { status, headers, body } = refusalResponse(refusal);
      return void response.writeHead(status, Object.fromEntries(headers)).end(body?.content);
    }
    answer(request).then(
      (body) => response.end(body),
      (error) => response.writeHead(503).end(reasonOf(error)),
    );
  });
  server.on("connection", (socket: Socket) => {
    const source = canonicalAddress(socket.remoteAddress ?? "");
    const identity = sandboxes.identify(source);
    // A replica asks once for each connection that it has let in itself.
    const isReplica = ({ status }: ReplicaPod): boolean => canonicalAddress(status?.podIP ?? "") === source;
    if (identity.kind !== "sandbox" && replicas.all().some(isReplica)) return;
    const holder = identity.kind === "sandbox" ? identity.sandbox.uid : source;
    const { start_connections, refused_connections } = options.limits.held;
    const refusal = keepFor(GREETING_MS, start_connections, holder, socket);
    if (!refusal) return;
    refusals.set(socket, refusal);
    keepToRefuse(refused_connections, holder, socket);
  });
  server.on("connect", (request, socket: Socket) => showCertificate(request, socket).catch(() => socket.destroy()));
  await once(server.listen(options.listen), "listening");
  const { port } = server.address() as AddressInfo;
  return { port, close: () => server.close() };
}
