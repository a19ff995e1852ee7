// The real process at its real limits, against a tenant that asks for several times its memory in every way at once.
import { readFile } from "node:fs/promises";
import { connect as connectHttp2, createServer } from "node:http2";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { forBothTeams, MIB, NEIGHBOUR, times } from "../../local/limits/crowd.ts";
import { folderWith, startUp } from "../../support/cli.ts";
import { dial, send, start, tunnel } from "../../support/client.ts";
import { policy, shop, withEgress } from "../../support/gate.ts";
import { serve, startOrigin } from "../../support/origin.ts";

const GREEDY = ["127.0.0.11", "127.0.0.12", "127.0.0.13", "127.0.0.14"];
const REFUND = "http://api.shop.test/v1/orders/1/refund";
const JSON_TYPE = { "Content-Type": "application/json" };

const pod = (podIP, namespace) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: podIP.replaceAll(".", "-"), namespace, labels: { "tidegate.dev/sandbox": "true" } },
  status: { podIP },
});
const RESOURCES = withEgress([
  ...forBothTeams([
    ...shop({ urls: ["http://api.shop.test/v1/*"] }),
    policy([
      { action: "orders.refund", policy: "ALWAYS", when: "body.amount <= 20" },
      { action: "orders.refund", policy: "DENY", when: "body.amount == 21" },
    ]),
  ]),
  ...GREEDY.map((address) => pod(address, "team-a")),
  pod(NEIGHBOUR, "team-b"),
]);

/** Notes the most memory that a process has had resident, and the same for each of its workers. */
function notePeaks(peaksMib, pid) {
  const read = (file) => readFile(`/proc/${pid}/${file}`, "utf8").catch(() => "");
  return Promise.all([read("status"), read(`task/${pid}/children`)]).then(([status, children]) => {
    const kib = /VmHWM:\s*(\d+)/.exec(status)?.[1];
    if (kib) peaksMib.set(pid, Math.round(kib / 1024));
    return Promise.all((children.match(/\d+/g) ?? []).map((child) => notePeaks(peaksMib, child)));
  });
}

test("a gate with a heap of 256 MiB outlives a greedy tenant, stays under 1 GiB, and serves the other", async () => {
  const origin = await startOrigin(undefined, { protocol: "http" });
  const download = Buffer.alloc(MIB);
  const files = await serve(
    createServer({ maxSessionMemory: 4096 }).on("stream", (stream) => {
      stream.on("error", () => {}).respond();
      stream.write(download);
    }),
  );
  const folder = folderWith({ "all.yaml": RESOURCES.map((any) => JSON.stringify(any)).join("\n---\n") });
  const detours = [`api.shop.test:80:127.0.0.1:${origin.port}`, `files.test:80:127.0.0.1:${files.port}`];
  const up = await startUp(
    ["-f", `${folder}/all.yaml`, "--state", `${folder}/state`, ...detours.flatMap((any) => ["--connect-to", any])],
    { env: { NODE_OPTIONS: "--max-old-space-size=256" } },
  );
  const gate = { port: Number(new URL(up.ready.proxy).port) };
  const post = (from, body, headers) =>
    send(gate, REFUND, { method: "POST", from, body, headers: { ...JSON_TYPE, ...headers } }).catch(() => ({}));

  const refusals = async () => {
    const text = await (await fetch(`${up.ready.api}/metrics`)).text();
    return [...text.matchAll(/^tidegate_limit_refusals_total{limit="(\w+)".*} [1-9]/gm)].map(([, limit]) => limit);
  };
  let [greed, round] = [true, 0];
  const peaksMib = new Map();
  const answers = new Set();
  const beModest = async () => {
    const last = !greed;
    answers.add((await post(NEIGHBOUR, '{"amount":1}'.padEnd(last || round++ % 4 === 0 ? MIB : 0))).text);
    await notePeaks(peaksMib, up.child.pid);
    return last;
  };
  const modest = expect
    .poll(beModest, { interval: 500, timeout: 280_000 })
    .toBe(true)
    .then(() => answers);

  const dense = Buffer.from(JSON.stringify({ amount: 21, ids: Array(240_000).fill(0), note: "x".repeat(30 * MIB) }));
  const bomb = gzipSync(dense);
  const [asker, hoarder, reader, dialer] = GREEDY;
  const dribble = async () => {
    const headers = { ...JSON_TYPE, "Content-Length": `${dense.length + 1}` };
    const socket = await dial(gate.port, { from: hoarder });
    const { request, response } = start(socket, { method: "POST", path: REFUND, host: "api.shop.test", headers });
    response.then(
      () => socket.destroy(),
      () => {},
    );
    await new Promise((done) => request.once("close", done).write(dense, done));
  };
  const neverRead = async () => {
    const { socket } = await tunnel(gate, "files.test:80", { from: reader });
    const session = connectHttp2("http://files.test", { createConnection: () => socket }).on("error", () => {});
    for (let count = 0; count < 250; count++)
      session
        .request({ ":path": "/" })
        .on("error", () => {})
        .pause();
  };

  // First what is judged or shown, since the room that it needs will soon be gone.
  expect((await post(asker, dense)).error).toBe("policy_denied");
  await times(4, (id) => void post(asker, `{"amount":${30 + id}}`.padEnd(MIB / 4)));
  await expect.poll(() => up.events("approval_requested"), { interval: 500, timeout: 100_000 }).toHaveLength(4);
  await Promise.all([
    times(16, () => void post(asker, bomb, { "Content-Encoding": "gzip" })),
    times(24, dribble),
    times(5, neverRead),
    times(2100, () => dial(gate.port, { from: dialer })),
  ]);
  const met = ["buffered_bytes", "connections", "requests"];
  await expect.poll(refusals, { interval: 1000, timeout: 100_000 }).toEqual(expect.arrayContaining(met));
  greed = false;
  expect(await modest).toEqual(new Set(["ok"]));
  expect([up.status, up.events("gate_failed")]).toEqual([undefined, []]);
  const [own, ...workers] = peaksMib.values();
  expect(own).toBeLessThan(1024);
  expect(Math.max(...workers)).toSatisfy((mib) => mib > 0 && mib < 512);
}, 300_000);
