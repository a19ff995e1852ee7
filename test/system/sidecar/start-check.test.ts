// Restricted mode's start check, on real interfaces. Nothing listens at the webhook's port, as behind a NetworkPolicy.
import { once } from "node:events";
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { BINARY } from "../../support/cli.ts";
import { GATE, GATES, OUTSIDE, startNetwork } from "./network.ts";

async function start(families: string[], webhook: string[], change = ":") {
  const { inside, outside } = await startNetwork(families);
  await inside.sh(change);
  const gate = createServer(({ url }, response) => response.end(url === "/outside" ? webhook.join() : "ok"));
  const [listener] = await outside.bind(["tcp", GATE.v6, 8082]);
  listener.on("connection", (socket) => gate.emit("connection", socket));
  const flags = [...GATES, "--no-firewall", `--await=http://[${GATE.v6}]:8082/start/uid`];
  const init = inside.start([process.execPath, BINARY, "init", ...flags]);
  let log = "";
  for (const stream of [init.stdout, init.stderr]) stream.on("data", (text) => (log += text));
  return { inside, log: () => log, exit: once(init, "exit") };
}

test("a pod with a second interface, as on IPv6 EKS, does not start until that is gone", async () => {
  const second = "ip link add v4if0 type veth peer name host; ip link set host up; ip link set v4if0 up";
  const { inside, log, exit } = await start(
    ["v6"],
    [OUTSIDE.v6],
    `${second}; ip address add 198.51.100.2/24 dev v4if0`,
  );
  await expect.poll(log).toMatch(/interfaces v4if0 and wire.*ENABLE_V4_EGRESS/);
  expect(log()).not.toContain('"ready"');
  await inside.sh("ip link delete v4if0");
  expect(await exit).toEqual([0, null]);
});

test("a pod starts only if each of its families was tried", async () => {
  const untried = await start(["v4", "v6"], [OUTSIDE.v6]);
  await expect.poll(untried.log).toContain("an IPv4 address on wire");
  expect(untried.log()).not.toContain('"ready"');
  expect(await (await start(["v4", "v6"], [OUTSIDE.v4, OUTSIDE.v6])).exit).toEqual([0, null]);
});
