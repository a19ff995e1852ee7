import { expect, test } from "vitest";
import type { NewWorld } from "./suite.ts";

const other = { namespace: "team-b" };

export function tenantTests(newWorld: NewWorld) {
  test("through its own namespace, a tenant can neither see nor change another's rows", async () => {
    const w = await newWorld();
    await w.api("PUT", "sessions/run", { user: "ada" });
    const { grant } = (await w.grant((await w.park()).id)).body;
    const { id } = await w.park({ sessionTag: "run" });
    const api = (method: string, path: string, body?: unknown) => w.api(method, path, body, other);

    for (const path of ["approvals", `approvals?idPrefix=${id}`, "grants"])
      expect((await api("GET", path)).body.items).toEqual([]);
    expect((await api("GET", `approvals?cursor=${id}`)).status).toBe(400);
    for (const response of [
      await api("GET", `approvals/${id}`),
      await api("POST", `approvals/${id}/decision`, { decision: "APPROVED" }),
      await api("POST", `approvals/${id}/session-grant`),
      await api("DELETE", `grants/${grant}`),
    ])
      expect(response).toMatchObject({ status: 404, body: { error: "not_found" } });
    await api("PUT", "sessions/run", { user: "ada", preApproved: [{ kind: "ExternalApp", name: "shop" }] });
    await api("DELETE", "sessions/run");

    expect((await w.get(id)).state).toBe("pending");
    expect((await w.api("GET", "grants")).body.items).toHaveLength(1);
  });

  test("a namespace that reuses a name inherits nothing", async () => {
    const w = await newWorld();
    await w.api("PUT", "sessions/run", { user: "ada" });
    const { id, leave } = await w.park();
    leave();
    await w.grant(id);
    w.tenants[0].uid += "-again";
    for (const path of ["approvals", "grants"]) expect((await w.api("GET", path)).body.items).toEqual([]);
    expect(await w.ask({ sessionTag: "run" }).answer).toEqual({ outcome: "no_session" });
    expect((await w.park()).id).not.toBe(id);
  });
}
