import type { Socket } from "node:net";
import type { Log } from "../../lib/log.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import type { State } from "../assess/facts.ts";
import { type Client, UNKNOWN_ADDRESS } from "../assess/identity.ts";
import { STOPPED, stopOf } from "../assess/stopped.ts";
import type { Refusal } from "../exchange/refusal.ts";
import type { Traffic } from "../gate/traffic.ts";
import { type Limits, whenClosed } from "../limits/limits.ts";
import type { Quota } from "../limits/quota.ts";

/**
 * How long a connection that will only be refused stays open, so that its client can ask and hear why.
 * @limit shared :: How long a connection past a limit is kept, to be told so :: {REFUSED_MS} :: It closes
 */
const REFUSED_MS = 5000;

/** How long an unknown address waits for the pod watch. */
const WATCH_WAIT_MS = 2000;

/** How long the refusals of a stopped sandbox's requests get to reach it, before its connections close. */
const LAST_WORDS_MS = 300;

async function identify(sandboxes: SandboxIndex, log: Log, source: string): Promise<Client> {
  const known = sandboxes.identify(source);
  const identity = known.kind === "sandbox" ? known : await sandboxes.awaitIdentity(source, WATCH_WAIT_MS);
  if (identity.kind === "sandbox") return { source, sandboxUid: identity.sandbox.uid, contested: false };
  if (identity.kind === "contested") {
    const claimants = identity.claimants.map(({ namespace, id }) => `${namespace}/${id}`);
    log.error(
      { event: "address_contested", source, claimants },
      "Two sandboxes claim one address, so both are refused.",
    );
  }
  return { source, contested: identity.kind === "contested" };
}

/** Keeps a connection on an account, and closes it after a while. Does neither if it refuses. */
export function keepFor(ms: number, quota: Quota, holder: string, socket: Socket): Refusal | undefined {
  const refusal = quota.charge(holder, 1);
  if (refusal) return refusal;
  const timer = setTimeout(() => socket.destroy(), ms).unref();
  whenClosed(socket, () => {
    clearTimeout(timer);
    quota.refund(holder, 1);
  });
  return undefined;
}

/** Closes the connection unanswered if there is no room even for that. */
export function keepToRefuse(quota: Quota, holder: string, socket: Socket): void {
  if (keepFor(REFUSED_MS, quota, holder, socket)) socket.destroy();
}

function charge(limits: Limits, uid: string, socket: Socket): Refusal | undefined {
  const { connections, descriptors } = limits.held;
  const refusal = connections.charge(uid, 1);
  if (refusal) return refusal;
  whenClosed(socket, () => connections.refund(uid, 1));
  const exhausted = descriptors.charge(uid, 1);
  if (!exhausted) limits.carry(uid, socket);
  return exhausted;
}

/** Names a new connection's sandbox and charges it. One that is past a limit gets a client that is only refused. */
export async function admitClient(sandboxes: SandboxIndex, limits: Limits, log: Log, socket: Socket): Promise<Client> {
  const { unidentified_connections: strangers, refused_connections: refused } = limits.held;
  const source = socket.remoteAddress ?? "";
  // An unknown address holds a descriptor while it waits for the watch, and is nobody's to charge.
  const waits = sandboxes.identify(source).kind !== "sandbox";
  if (waits && strangers.charge(source, 1)) {
    socket.destroy();
    return { source, contested: false };
  }
  const client = await identify(sandboxes, log, source);
  if (waits) strangers.refund(source, 1);
  if (client.sandboxUid === undefined) {
    keepToRefuse(strangers, source, socket);
    return client;
  }
  const refusal = charge(limits, client.sandboxUid, socket);
  if (!refusal) return client;
  keepToRefuse(refused, client.sandboxUid, socket);
  return { ...client, refusal };
}

/** Closes a connection when its sandbox ends or is stopped. */
export function watchConnection(state: State, traffic: Traffic, { uid, namespace }: Sandbox, socket: Socket): void {
  const review = (): Refusal | undefined => (state.sandboxes.get(uid) ? stopOf(state, uid) : UNKNOWN_ADDRESS);
  function end(refusal: Refusal): void {
    if (refusal === STOPPED) setTimeout(() => review() && socket.destroy(), LAST_WORDS_MS).unref();
    else socket.destroy();
  }
  socket.once("close", traffic.watch(uid, { namespace, review, end }));
}
