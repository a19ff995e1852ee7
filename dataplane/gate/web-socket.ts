// A WebSocket is one request that never ends, so a later refusal of its handshake closes it.
import type { Duplex } from "node:stream";
import { checkDestination } from "../assess/destination.ts";
import { contextOf } from "../assess/identity.ts";
import { classifyAgain } from "../assess/verdict.ts";
import { supplyFor } from "../credentials/resolve.ts";
import type { Allowed, Passage } from "./passage.ts";

function isStillAllowed({ gate, client, login }: Passage, { request, route, supply }: Allowed): boolean {
  const context = contextOf(gate, client, login);
  if (context.kind === "refusal") return false;
  const destination = checkDestination(context, request.origin);
  if (destination.kind === "refusal" || !gate.guardFor(context.cluster).permits(route, destination.permit))
    return false;
  const verdict = classifyAgain(context, request);
  if (supply.personal && verdict.kind === "verdict") {
    const now = supplyFor(gate, context, verdict);
    if (now.kind === "refusal" || !now.personal) return false;
  }
  return verdict.kind === "unowned" || (verdict.kind === "verdict" && verdict.policy !== "DENY");
}

/** Watches the origin's side until it closes. */
export function watchWebSocket(passage: Passage, allowed: Allowed, socket: Duplex): void {
  const { uid, namespace } = allowed.context.sandbox;
  const stillAllowed = (): boolean => isStillAllowed(passage, allowed);
  const close = (): unknown => socket.destroy(new Error("the WebSocket is no longer allowed"));
  socket.once("close", passage.gate.traffic.watch(uid, { namespace, stillAllowed, close }));
  // The policy may have changed while the origin answered.
  if (!stillAllowed()) close();
}
