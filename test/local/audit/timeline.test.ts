import { expect, test } from "vitest";
import { AuditWriter } from "../../../lib/audit/audit-writer.ts";
import { RESULTS } from "../../../lib/audit/record.ts";
import { Repeats } from "../../../lib/audit/repeats.ts";
import { tidegate } from "../../support/cli.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { createWorld } from "../approvals/suite/world.ts";

const backend = pgliteBackend();
const COUNTS = "audit/counts?since=2020-01-01T00:00:00Z&seconds=600";
const many = (length, record) => Array.from({ length }, () => record);
const refused = { event: "egress_block", reason: "policy_denied", target: "shop", action: "orders.delete" };

async function timeline() {
  const w = await createWorld(backend());
  const list = async (path) => (await w.api("GET", path)).body.items;
  async function write(records) {
    const writer = new AuditWriter(w.store);
    const usual = { event: "egress_allow", namespace: "team-a", sandbox: "agent", user: "ada", host: "a.test" };
    for (const record of records) writer.audit({ ...usual, ...record }, w.tenants[0].uid);
    await writer.close();
  }
  const total = async (result, query = "") =>
    (await list(`${COUNTS}&${query}`)).reduce((sum, count) => sum + count[result], 0);
  return { w, list, write, total };
}

test("a search finds any part of an action, another action, the resource or the host, as plain text", async () => {
  const { list, write } = await timeline();
  await write([
    { status: 1, target: "github", action: "pulls.Merge", resource: "acme/shop" },
    { status: 2, target: "crm", action: "find", others: [{ action: "merge_leads", policy: "ASK" }] },
    { status: 3, host: "files.acme.test", action: "100%_\\" },
  ]);
  for (const [query, statuses] of Object.entries({
    "search=MERGE": [2, 1],
    "search=acme": [3, 1],
    "search=git": [1],
    "search=%25_%5C": [3],
    "search=%25a": [],
    "search=policy": [],
    "search=%00'": [],
    "resource=acme/shop": [1],
    "resource=acme": [],
    "search=merge&sandbox=agent&user=ada": [2, 1],
    "search=merge&sandbox=agent&user=bob": [],
  }))
    expect([query, (await list(`audit?${query}`)).map(({ status }) => status)]).toEqual([query, statuses]);
});

test("each result's total is the number of requests that its filter lists, and a record says who decided", async () => {
  const { w, list, write, total } = await timeline();
  const { id } = await w.park();
  await w.api("POST", `approvals/${id}/decision`, { decision: "REJECTED", reason: "too much" });
  await write([
    ...many(5, { reason: "spliced", method: "CONNECT" }),
    ...many(2, { reason: "unowned", method: "GET" }),
    ...many(2, { reason: "unowned", method: "GET", injected: ["claim:key"] }),
    { reason: "spliced", approval: "gone", decision: "APPROVED" },
    { event: "egress_block", reason: "user_rejected", approval: id, decision: "REJECTED" },
    { event: "egress_block", reason: "upstream_error", detail: "dns" },
    { reason: "upstream_error", detail: "ECONNREFUSED" },
    { reason: "allowed", lookup: true, target: "shop", action: "order", resource: "7" },
  ]);
  const expected = { allowed: 9, approved: 1, refused: 1, failed: 2, lookup: 1, dropped: 0, stop: 0 };
  for (const result of RESULTS) {
    const listed = (await list(`audit?result=${result}`)).reduce((sum, { count = 1 }) => sum + count, 0);
    expect([result, listed, await total(result)]).toEqual([result, expected[result], expected[result]]);
  }
  expect((await list("audit?result=allowed")).map(({ count }) => count)).toEqual([undefined, undefined, 2, 5]);
  expect(await list("audit?result=refused")).toMatchObject([{ decidedBy: "ada", decisionReason: "too much" }]);

  const audit = (...args) =>
    tidegate(["audit", "-n", "team-a", ...args], { env: { TIDEGATE_API: w.url, TIDEGATE_TOKEN: "ada" } });
  const [all, lookups] = await Promise.all([
    audit(),
    audit("--result", "lookup", "--search", "ORD", "--resource", "7"),
  ]);
  expect(all.stdout).toMatch(/user_rejected by ada\n.*spliced x5\n$/s);
  expect(lookups.stdout).toMatch(/^TIME.*\n.*shop order +7 .*the gate's lookup: allowed\n$/);
});

test("dropped records leave a row that counts them, and any search of that sandbox is told", async () => {
  const { list, write, total } = await timeline();
  await write([...many(1200, refused), { ...refused, sandbox: "other" }]);
  const [gap, ...others] = await list("audit?result=dropped");
  expect([gap, others]).toMatchObject([{ sandbox: "agent", user: "ada", detail: "too_many_refusals" }, []]);
  expect(gap.count + (await total("refused", "sandbox=agent"))).toBe(1200);
  expect([await total("dropped", "search=x&sandbox=agent"), await total("dropped", "sandbox=other")]).toEqual([
    gap.count,
    0,
  ]);
});

test("a row takes in repeats for a minute, and for as long as it cannot be written", async () => {
  const repeats = new Repeats();
  const written = [];
  const write = async (rows) => void written.push(...rows.map(({ record }) => record.count));
  repeats.open("a", { time: new Date(0), record: { count: 1 } }, true);
  expect([repeats.count("a", 59_000), repeats.count("b", 59_000)]).toEqual([true, false]);
  await expect(repeats.flush(() => Promise.reject(new Error("down")), 61_000)).rejects.toThrow("down");
  expect(repeats.count("a", 90_000)).toBe(true);
  await repeats.flush(write, 91_000);
  await repeats.flush(write, 92_000);
  expect([written, repeats.count("a", 93_000)]).toEqual([[3], false]);
});
