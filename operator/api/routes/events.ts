import { pipeline } from "node:stream/promises";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { approvalChanges } from "../../../lib/approvals/changes.ts";
import { watchGrants } from "../../../lib/approvals/grant-changes.ts";
import type { ApprovalFilter, Reach } from "../../../lib/approvals/read.ts";
import { watchConnections } from "../../../lib/credentials/connection-events.ts";
import { type Access, authorize, identify, whereMay } from "../access.ts";
import { SECURITY_HEADERS } from "../browser.ts";
import type { Caller } from "../caller.ts";
import { watchConfigs } from "../config-changes.ts";
import { route } from "../route.ts";
import { object, TEXT } from "../schema.ts";

type Watch = { Querystring: ApprovalFilter };

export interface EventOptions extends Access {
  /** How often a stream gets a comment, and its caller's token and permissions are checked again. */
  keepAliveMs?: number;
}

const SCHEMA = {
  querystring: object({ session: TEXT, user: TEXT, sandbox: TEXT }),
  response: { 200: { description: "Server-sent events", content: { "text/event-stream": { schema: {} } } } },
};

export function eventRoutes(app: FastifyInstance, options: EventOptions): void {
  route<Watch>(app, "GET", "/events", {
    summary: "Stream the pending approvals, then each that is made or decided, and connects and disconnects",
    description:
      "`event: approval` carries an approval that is made or decided, and `progress` one whose `outcome`, " +
      "`waiting` or `previous` has changed. `grants` and `configuration` carry a `namespace` whose grants, or " +
      "whose apps and policies, have changed. `connection` carries `namespace`, `user`, `target`, `connected` " +
      "and `at`. Ignore other types. There is no replay: after reconnecting, read the approvals that you still " +
      "hold as pending, `sending` or `awaiting_retry`. Every ten seconds the caller's rights are checked again," +
      " and the stream gets a comment or ends.",
    config: { permission: { verb: "watch", resource: "approvals" }, personal: true, load: "stream" },
    ...SCHEMA,
    handler: (request, reply) =>
      stream(options, request, reply, [{ uid: request.tenant.uid, only: request.only }], async (caller) => {
        const { tenant, only } = await authorize(options, request, caller);
        if (tenant.uid !== request.tenant.uid) throw new Error(`${tenant.name} is now another namespace.`);
        return [{ uid: tenant.uid, only }];
      }),
  });
}

/** One stream for every namespace, since a browser opens only a few connections to a host. */
export function allEventRoutes(app: FastifyInstance, options: EventOptions): void {
  async function reachesOf(caller: Caller): Promise<Reach[]> {
    const { person } = caller;
    const tenants = options.namespaces();
    const watched = new Set(await whereMay(caller, { verb: "watch", resource: "approvals" }, tenants));
    return tenants.flatMap((tenant): Reach[] => {
      const { uid } = tenant;
      if (watched.has(tenant)) return [{ uid }];
      // To have an approval in a namespace is to belong to it.
      return person?.via === "oidc" || person?.namespaceUid === uid ? [{ uid, only: caller }] : [];
    });
  }

  route<Watch>(app, "GET", "/events", {
    summary: "Stream the approvals of every namespace, as far as the caller may watch them",
    description: "It also ends when one of those namespaces is deleted or closed to the caller.",
    config: { load: "stream" },
    ...SCHEMA,
    handler: async (request, reply) => stream(options, request, reply, await reachesOf(request.caller), reachesOf),
  });
}

async function stream(
  options: EventOptions,
  request: FastifyRequest<Watch>,
  reply: FastifyReply,
  first: Reach[],
  reachesOf: (caller: Caller) => Promise<Reach[]>,
): Promise<void> {
  const { store, keepAliveMs = 10_000 } = options;
  let reaches = first;
  const closed = new AbortController();
  reply.raw.once("close", () => closed.abort());
  if (request.socket.destroyed) closed.abort();
  const connections = await watchConnections(store.db, request.query);
  const grants = await watchGrants(store.db, reaches);
  const configs = watchConfigs(options, request.caller);
  const changes = approvalChanges(store, () => reaches, request.query, closed.signal);
  // The response starts after the first look, so a client that has its headers misses nothing.
  await changes.next();

  async function* frames(): AsyncGenerator<string> {
    yield ": connected\n\n";
    let checked = { at: performance.now(), namespaces: options.namespaces().length };
    for await (const change of changes) {
      if (change !== "looked") yield `event: ${change.event}\ndata: ${JSON.stringify(change.approval)}\n\n`;
      else {
        for (const connection of await connections(reaches, options.namespaces()))
          yield `event: connection\ndata: ${JSON.stringify(connection)}\n\n`;
        const changed = await grants(reaches);
        for (const { name, uid } of options.namespaces())
          if (changed.includes(uid)) yield `event: grants\ndata: ${JSON.stringify({ namespace: name })}\n\n`;
        for (const { name: namespace } of await configs(reaches))
          yield `event: configuration\ndata: ${JSON.stringify({ namespace })}\n\n`;
      }
      // After the event, so that the next is read under the rights found here, however long the client took.
      const namespaces = options.namespaces().length;
      if (performance.now() - checked.at < keepAliveMs && namespaces === checked.namespaces) continue;
      const before = reaches;
      reaches = await reachesOf(await identify(options, request));
      // No event says that an approval has gone with its namespace. A client that reconnects finds out.
      const kept = new Set(reaches.map(({ uid }) => uid));
      if (before.some(({ uid }) => !kept.has(uid))) return;
      checked = { at: performance.now(), namespaces };
      yield ": keep-alive\n\n";
    }
  }

  reply.hijack();
  reply.raw.writeHead(200, { ...SECURITY_HEADERS, "content-type": "text/event-stream", "x-accel-buffering": "no" });
  try {
    await pipeline(frames(), reply.raw);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code !== "ERR_STREAM_PREMATURE_CLOSE") store.log.warn({ event: "event_stream_ended", reason: message });
  } finally {
    await changes.return(undefined);
  }
}
