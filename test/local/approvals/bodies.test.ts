import { randomBytes } from "node:crypto";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { pruneBodies } from "../../../lib/approvals/bodies.ts";
import { pgliteBackend } from "./suite/pglite.ts";
import { createWorld } from "./suite/world.ts";

const backend = pgliteBackend();

test("a large body is kept whole and encrypted until its approval is decided", async () => {
  const w = await createWorld(backend());
  const wholeBody = Buffer.concat([Buffer.from("confidential"), randomBytes(600_000)]);
  const body = { content: "", encoding: "base64", bytes: wholeBody.length, sha256: "", truncated: true };
  const card = async () => ({ sections: [{ fields: [{ value: "confidential" }] }], notes: [], omitted: 0 });
  const { id } = await w.park({ request: { ...w.question().request, body }, wholeBody, card });
  const read = () =>
    fetch(`${w.url}/v1/namespaces/team-a/approvals/${id}/body`, { headers: { authorization: "Bearer ada" } });

  await pruneBodies(w.store.db);
  expect(Buffer.from(await (await read()).arrayBuffer()).equals(wholeBody)).toBe(true);
  const parts = await w.store.db.selectFrom("approval_bodies").select("content").execute();
  const stored = Buffer.concat([(await w.row(id)).details, ...parts.map(({ content }) => content)]);
  expect([stored.includes("confidential"), stored.includes(btoa("confidential"))]).toEqual([false, false]);
  await w.reject(id);
  await pruneBodies(w.store.db);
  expect((await read()).status).toBe(410);
});

test("a sandbox cannot leave more than 256 approvals or 128 MiB pending, and others are not affected", async () => {
  const w = await createWorld(backend());
  const huge = { length: 128 * 2 ** 20 + 1 };
  expect(await w.ask({ wholeBody: huge }).answer).toEqual({ outcome: "backlog_full" });
  const { id } = await w.park();
  await sql`
    insert into approvals
    select (jsonb_populate_record(approvals, jsonb_build_object('id', 'copy' || n, 'fingerprint', n))).*
    from approvals, generate_series(1, 255) n where id = ${id}`.execute(w.store.db);
  expect(await w.ask({ fingerprint: "one more" }).answer).toEqual({ outcome: "backlog_full" });
  w.ask({ sandboxUid: "another" });
  await expect.poll(() => w.logged.filter(({ event }) => event === "approval_requested")).toHaveLength(2);
});
