import { sql } from "kysely";
import { expect, test } from "vitest";
import { AuditWriter } from "../../../lib/audit/audit-writer.ts";
import { pruneCredentials } from "../../../lib/credentials/stored-credentials.ts";
import { ADA, oauthShop, startWorld } from "./world.ts";

const LAPSED = { access_token: "at_0123456789", refresh_token: "rt_unknown", expires_at: "2020-01-01T00:00:00Z" };

test("why a connection ended is kept for a month, or until its user connects or disconnects", async () => {
  const w = await startWorld(oauthShop());
  const end = async () => {
    await w.put(LAPSED);
    expect((await w.get()).error).toBe("credential_error");
  };
  const pruneAfter = async (age) => {
    await sql`update user_credentials set changed_at = now() - ${age}::interval
      where namespace_uid = ${w.gate.uidOf()}`.execute(w.store.db);
    await pruneCredentials(w.store.db);
  };
  await end();
  await pruneAfter("29 days");
  expect(await w.view()).toMatchObject({ connected: false, ended: { why: expect.stringContaining("invalid_grant") } });
  expect((await w.view("bob")).ended).toBeNull();
  for (const clear of [() => pruneAfter("31 days"), () => w.disconnect(), () => w.connect()]) {
    await end();
    await clear();
    expect((await w.view()).ended).toBeNull();
  }
});

test("the last request that the gate tried to send says what is wrong with an app", async () => {
  const w = await startWorld(oauthShop());
  const host = { event: "egress_allow", user: ADA, host: "api.shop.test", port: 443 };
  const shop = { ...host, targetKind: "ExternalApp", target: "shop", reason: "allowed" };
  for (const [record, kind] of [
    [{ ...shop, reason: "upstream_error", detail: "ECONNREFUSED" }, "unreachable"],
    [{ ...shop, event: "egress_block", reason: "policy_denied" }, "unreachable"],
    [{ ...shop, user: "bob", status: 200 }, "unreachable"],
    [{ ...shop, status: 404 }, undefined],
    [{ ...host, event: "egress_block", reason: "upstream_error", detail: "dns" }, "unreachable"],
    [{ ...shop, status: 401 }, undefined],
    [{ ...shop, status: 503 }, "unreachable"],
    [{ ...shop, event: "egress_block", reason: "credential_error", detail: "token_unavailable" }, "no_token"],
    [{ ...shop, status: 401, injected: ["app:shop"] }, "unauthorized"],
  ]) {
    const writer = new AuditWriter(w.store);
    writer.audit(record, w.gate.uidOf());
    await writer.close();
    expect([record, (await w.view()).trouble?.kind]).toEqual([record, kind]);
  }
  await w.connect();
  expect((await w.view()).trouble).toBeNull();
});
