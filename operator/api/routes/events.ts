import { pipeline } from "node:stream/promises";
import type { FastifyInstance } from "fastify";
import type { Approval } from "../../../lib/approvals/approval.ts";
import { approvalChanges } from "../../../lib/approvals/changes.ts";
import type { ApprovalFilter } from "../../../lib/approvals/read.ts";
import type { Store } from "../../../lib/store/store.ts";
import { type Access, authorize, identify } from "../access.ts";
import { object, TEXT } from "../schema.ts";

/** How often a stream gets a comment, and its caller's token and permission are checked again. */
const KEEP_ALIVE_MS = 10_000;

export function eventRoutes(app: FastifyInstance, store: Store, access: Access): void {
  app.get<{ Querystring: ApprovalFilter }>(
    "/events",
    {
      config: { permission: { verb: "watch", resource: "approvals" } },
      schema: { querystring: object({ session: TEXT, user: TEXT, sandbox: TEXT }) },
    },
    async (request, reply) => {
      const closed = new AbortController();
      reply.raw.once("close", () => closed.abort());
      const changes = approvalChanges(store, request.tenant.uid, request.query, closed.signal);
      // The response starts after the first look, so a client that has its headers misses nothing.
      await changes.next();

      const stillAllowed = async (): Promise<boolean> =>
        (await authorize(access, request, await identify(access, request))).uid === request.tenant.uid;
      reply.hijack();
      reply.raw.writeHead(200, {
        "content-type": "text/event-stream",
        "cache-control": "no-store",
        "x-accel-buffering": "no",
      });
      try {
        await pipeline(frames(changes, stillAllowed), reply.raw);
      } catch (error) {
        const { code, message } = error as NodeJS.ErrnoException;
        if (code !== "ERR_STREAM_PREMATURE_CLOSE") store.log.warn({ event: "event_stream_ended", reason: message });
      } finally {
        await changes.return(undefined);
      }
    },
  );
}

async function* frames(
  changes: AsyncIterable<Approval | "looked">,
  stillAllowed: () => Promise<boolean>,
): AsyncGenerator<string> {
  yield ": connected\n\n";
  let checkedAt = performance.now();
  for await (const change of changes) {
    if (performance.now() - checkedAt >= KEEP_ALIVE_MS) {
      if (!(await stillAllowed())) return;
      checkedAt = performance.now();
      yield ": keep-alive\n\n";
    }
    if (change !== "looked") yield `event: approval\ndata: ${JSON.stringify(change)}\n\n`;
  }
}
