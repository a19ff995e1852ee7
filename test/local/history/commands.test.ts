import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { AuditWriter } from "../../../lib/audit/audit-writer.ts";
import { folderWith, startUp, tidegate } from "../../support/cli.ts";
import { secure, send, tunnel } from "../../support/client.ts";
import { shop, withEgress } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { pgliteBackend } from "../approvals/suite/pglite.ts";
import { createWorld } from "../approvals/suite/world.ts";
import { KEY } from "../notify/world.ts";

const backend = pgliteBackend();
const lines = (text) => text.split("\n").slice(0, -1);

test("audit pages, filters and exports across namespaces, and a sandbox's text stays text", async () => {
  const w = await createWorld(backend());
  const writer = new AuditWriter(w.store);
  const action = "x\u001b[2J\n\u202e\u009b";
  for (let durationMs = 0; durationMs < 450; durationMs++) {
    const { name: namespace, uid } = w.tenants[durationMs % 9 === 0 ? 1 : 0];
    const refused = durationMs === 7 && {
      event: "egress_block",
      target: "crm",
      action,
      policy: "DENY",
      reason: "policy_denied",
      status: 200,
    };
    writer.audit(
      {
        event: "egress_allow",
        namespace,
        sandbox: "agent",
        method: "POST",
        host: "a.test",
        port: 443,
        durationMs,
        ...refused,
      },
      uid,
    );
  }
  await writer.close();
  const audit = (...args) => tidegate(["audit", ...args], { env: { TIDEGATE_API: w.url, TIDEGATE_TOKEN: "ada" } });
  const [all, page, table, none] = await Promise.all([
    audit("--jsonl", "--since", "1h"),
    audit("--json", "--limit", "3", "-n", "team-b"),
    audit("--refused", "--host", "A.test"),
    audit("--until", "2020-01-01"),
  ]);
  const records = lines(all.stdout).map((line) => JSON.parse(line));
  expect(records.map(({ durationMs }) => durationMs)).toEqual(Array.from({ length: 450 }, (_, n) => 449 - n));
  expect(records.at(-8).action).toBe(action);
  expect(all.stdout + table.stdout).toMatch(/^[ -~\n]*$/);
  expect(lines(table.stdout).map((line) => line.split(/ {2,}/).slice(1))).toEqual([
    ["SANDBOX", "USER", "REQUEST", "ACTION", "RESOURCE", "VERDICT", "STATUS", "RESULT"],
    ["team-a/agent", "-", "POST a.test", "crm x\\u{1b}[2J\\n\\u{202e}\\u{9b}", "-", "DENY", "200", "policy_denied"],
  ]);
  expect(none).toMatchObject({ status: 0, stdout: "No records.\n" });
  const { items, next } = JSON.parse(page.stdout);
  expect(items.map(({ durationMs }) => durationMs)).toEqual([441, 432, 423]);
  const older = await audit("--jsonl", "--limit", "1", "-n", "team-b", "--cursor", next);
  expect(JSON.parse(older.stdout).durationMs).toBe(414);
  expect(older.stderr).toContain(`--cursor ${JSON.parse(older.stdout).id}`);
});

test.each([
  [["--since", "2030-02-30"], "Write an age such as"],
  [["--since", "2030-01-31T12:00"], "Write an age such as"],
  [["--since", "1h", "--until", "2h"], "--since must be earlier"],
  [["--user", ""], "must not be empty"],
  [["--api", ""], "must not be empty"],
])("audit %j is refused", async (args, message) => {
  expect(await tidegate(["audit", ...args])).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
});

test("under up, traffic becomes notifications, metrics and suggestions that pass check and then apply", async () => {
  const [origin, hook] = [await startOrigin(), await startOrigin(undefined, { protocol: "http" })];
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "agent", namespace: "team-a" },
    status: { podIP: "127.0.0.2" },
  };
  const metadata = { name: "hook", namespace: "tidegate-system", labels: { "tidegate.dev/notify": "webhook" } };
  const channel = { apiVersion: "v1", kind: "Secret", metadata, stringData: { url: `http://127.0.0.1:${hook.port}/` } };
  const folder = folderWith({
    "manifests/all.yaml": withEgress([...shop(), pod, channel])
      .map((any) => JSON.stringify(any))
      .join("\n---\n"),
    "origin.pem": originAuthority.certificate,
  });
  const detours = ["api.shop.test:443", "a.test:443", "b.test:443"].flatMap((host) => [
    "--connect-to",
    `${host}:127.0.0.1:${origin.port}`,
  ]);
  const flags = [
    "--connect-to",
    `plain.test:80:127.0.0.1:${hook.port}`,
    "--secret-from-env",
    "tidegate-system/hook/secret=HOOK_KEY",
  ];
  const up = await startUp(
    ["-f", "manifests", "--state", "state", "--upstream-ca", "origin.pem", ...detours, ...flags],
    {
      cwd: folder,
      env: { HOOK_KEY: KEY },
    },
  );
  const gate = { port: Number(new URL(up.ready.proxy).port) };
  const from = "127.0.0.2";
  const ca = readFileSync(up.ready.caFile, "utf8");
  async function toShop(method, path) {
    const { socket } = await tunnel(gate, "api.shop.test:443", { from });
    const secured = await secure(socket, "api.shop.test", { ca });
    secured.write(
      `${method} /v1/${path} HTTP/1.1\r\nHost: api.shop.test\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`,
    );
    return Number(String(Buffer.concat(await secured.toArray())).slice(9, 12));
  }
  expect([await toShop("GET", "orders/1"), await toShop("DELETE", "orders/1")]).toEqual([200, 403]);
  const refund = toShop("POST", "orders/1/refund");
  await expect.poll(() => hook.requests).toHaveLength(1);
  const { data } = new Webhook(KEY).verify(hook.requests[0].body, hook.requests[0].headers);
  expect(data.url).toBe(`${up.ready.api}/approvals/team-a/${data.id}`);
  const metrics = async () => (await fetch(`${up.ready.api}/metrics`)).text();
  expect(await metrics()).toContain("\ntidegate_parked_requests 1\n");
  await up.api(`team-a/approvals/${data.id}/decision`, { decision: "APPROVED" });
  expect(await refund).toBe(200);
  await send(gate, "http://plain.test/", { from });
  const spliced = await secure((await tunnel(gate, "a.test:443", { from })).socket, "a.test");
  spliced.destroy();
  await expect.poll(metrics).toContain('{event="notification_sent",kind="webhook",owner="platform"} 3\n');
  expect(await metrics()).toMatch(
    /\{decision="APPROVED",via="USER"\} 1\n[\s\S]*tidegate_ca_expiry_timestamp_seconds \d{10}/,
  );

  await expect.poll(async () => (await up.api("team-a/suggestions")).body.egress?.hosts).toHaveLength(3);
  const { stdout } = await tidegate(["suggest", "--state", "state", "--threshold", "1"], { cwd: folder });
  expect(lines(stdout).filter((line) => line.startsWith("    - "))).toEqual([
    "    - {action: orders.delete, policy: DENY}",
    "    - {action: orders.read, policy: ALWAYS}",
    "    - {action: orders.refund, policy: ALWAYS}",
    "    - {host: a.test, ports: [443]}",
    "    - {host: api.shop.test, ports: [443]}",
    "    - {host: plain.test, ports: [80]}",
  ]);
  expect(stdout).toMatch(/# 1 spliced, .*\n.*a\.test/);
  writeFileSync(join(folder, "manifests/suggested.yaml"), stdout);
  expect(await tidegate(["check", "-f", "manifests"], { cwd: folder })).toMatchObject({ status: 0 });
  await expect.poll(() => up.events("config_reloaded")).toHaveLength(1);
  expect(await toShop("POST", "orders/2/refund")).toBe(200);
  expect((await tunnel(gate, "b.test:443", { from })).status).toBe(403);
}, 120_000);
