import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { decode, encode } from "dns-packet";
import { expect, onTestFinished, test } from "vitest";
import { replacesSystem, stubResolver } from "../../../lib/destination/stub-resolver.ts";
import { folderWith } from "../../support/cli.ts";
import { tunnel } from "../../support/client.ts";
import { egress } from "../../support/gate.ts";
import { GREEDY, LIMITED, NEIGHBOUR, SIBLING, startCrowd } from "./crowd.ts";

const [SERVFAIL, NXDOMAIN, REFUSED] = [2, 3, 5];
const POD =
  "search team.svc.cluster.local svc.cluster.local\nnameserver 127.0.0.1\noptions timeout:1 ndots:2 # as in a pod\n";

/**
 * A zone gives a name's addresses, or a code. Nothing under slow.test is ever answered, nor AAAA under v4.test. The
 * first question for the A of lossy.test is lost.
 */
async function startDns(zone, { resolvConf = POD, hosts = "", ...options } = {}) {
  const socket = createSocket("udp4");
  const asked = new Set();
  let lost = 0;
  socket.on("message", (message, { port, address }) => {
    const { id, questions } = decode(message);
    const [{ name, type }] = questions;
    asked.add(name);
    if (name.endsWith("slow.test") || (name.endsWith("v4.test") && type === "AAAA")) return;
    if (name === "lossy.test" && type === "A" && lost++ === 0) return;
    const found = zone[name] ?? NXDOMAIN;
    const addresses = Array.isArray(found) ? found.filter((any) => any.includes(":") === (type === "AAAA")) : [];
    const answers = addresses.map((data) => ({ name, type, data }));
    socket.send(
      encode({ type: "response", id, flags: Array.isArray(found) ? 0 : found, questions, answers }),
      port,
      address,
    );
  });
  await once(socket.bind(0, "127.0.0.1"), "listening");
  onTestFinished(() => void socket.close());
  const folder = folderWith({ hosts, resolvConf });
  const files = { hostsFile: join(folder, "hosts"), resolvConf: join(folder, "resolvConf") };
  return {
    asked,
    ...files,
    lookUp: stubResolver({ ...files, servers: [`127.0.0.1:${socket.address().port}`], ...options }),
  };
}

test("the hosts file comes first, as people write it, and is read again when it changes", async () => {
  const hosts = "# mine\r\n10.0.0.1\tDB.test db # primary\r\n0:0::1 db.test\r\nfe80::1%lo0 db.test\r\n#10.0.0.9 db\r\n";
  const { lookUp, asked, hostsFile } = await startDns({}, { hosts });
  expect([await lookUp("db.test"), await lookUp("db")]).toEqual([["10.0.0.1", "::1"], ["10.0.0.1"]]);
  writeFileSync(hostsFile, "10.0.0.2 db");
  expect([await lookUp("db"), asked.size]).toEqual([["10.0.0.2"], 0]);
});

test.each([
  ["crm", ["crm.team.svc.cluster.local"]],
  ["crm.team", ["crm.team.team.svc.cluster.local", "crm.team.svc.cluster.local"]],
  ["crm.team.svc.cluster.local", ["crm.team.svc.cluster.local"]],
  ["shop.test", ["shop.test.team.svc.cluster.local", "shop.test.svc.cluster.local", "shop.test"]],
  ["web-0.web.team", ["web-0.web.team", "web-0.web.team.team.svc.cluster.local", "web-0.web.team.svc.cluster.local"]],
])("%s is searched for in the order that ndots gives", async (name, order) => {
  const both = ["192.0.2.1", "2001:db8::1"];
  const zone = { [order.at(-1)]: both, "shop.test.svc.cluster.local": SERVFAIL, "web-0.web.team": [] };
  const { lookUp, asked } = await startDns(zone);
  expect([await lookUp(name), [...asked]]).toEqual([both, order]);
});

test("a missing name, a failing server and a silent one have getaddrinfo's codes", async () => {
  const zone = { "broken.test": SERVFAIL, "v4.test": ["192.0.2.4"] };
  const { lookUp } = await startDns(zone, { resolvConf: "" });
  await expect(lookUp("missing.test")).rejects.toMatchObject({ code: "ENOTFOUND" });
  await expect(lookUp("broken.test")).rejects.toMatchObject({ code: "EAI_AGAIN" });
  expect(await lookUp("v4.test")).toEqual(["192.0.2.4"]);
  const hasty = await startDns(zone, { resolvConf: "", deadlineMs: 20 });
  await expect(hasty.lookUp("slow.test")).rejects.toMatchObject({ code: "EAI_AGAIN" });
});

test("a lost question for IPv4 is asked again, since IPv6 alone may be of no use", async () => {
  const both = ["192.0.2.1", "2001:db8::1"];
  const { lookUp } = await startDns({ "lossy.test": both }, { resolvConf: "" });
  expect(await lookUp("lossy.test")).toEqual(both);
});

test.each([
  ["refuses", "corp.test", {}],
  ["is silent", "slow.test", { deadlineMs: 2000 }],
  ["is silent for IPv6", "v4.test", {}],
])("a name resolves although the server of a search domain %s", async (_, domain, options) => {
  const zone = { "shop.test": ["192.0.2.1"], "shop.test.corp.test": REFUSED };
  const { lookUp } = await startDns(zone, { resolvConf: `search ${domain}\noptions ndots:5`, ...options });
  expect(await lookUp("shop.test")).toEqual(["192.0.2.1"]);
});

test("a system with other sources of names keeps its own resolver", () => {
  const folder = folderWith({
    image: "hosts:    files dns\n",
    laptop: "hosts: files mdns4_minimal [NOTFOUND=return] dns\n",
  });
  const linux = process.platform === "linux";
  expect(["image", "none", "laptop"].map((name) => replacesSystem(join(folder, name)))).toEqual([linux, linux, false]);
});

test("256 slow names hold up nobody, the next is refused, and a cached name still works", async () => {
  const zone = Object.fromEntries(["one", "two"].map((name) => [`${name}.test`, ["93.184.216.34"]]));
  const { lookUp } = await startDns(zone, { resolvConf: "" });
  // They stay in progress for as long as the test runs, however slow the machine.
  const patient = (name) => lookUp(name).catch(() => new Promise(() => {}));
  const resources = [egress({ allow: [{ host: "*", intercept: "Always" }] })];
  const { gate, inUse } = await startCrowd(resources, { resolve: undefined, lookUp: patient });
  for (let index = 0; index < 256; index++) void tunnel(gate, `${index}.slow.test:443`);
  await expect.poll(() => inUse("lookups")).toBe(256);

  const refused = await tunnel(gate, "one.test:443");
  expect([refused, refused.text]).toMatchObject([LIMITED, expect.stringContaining("too many DNS look-ups")]);
  const statuses = [];
  for (const [name, from] of [
    ["one", SIBLING],
    ["two", NEIGHBOUR],
    ["two", GREEDY],
  ])
    statuses.push((await tunnel(gate, `${name}.test:443`, { from })).status);
  expect([statuses, inUse("lookups")]).toEqual([[200, 200, 200], 256]);
});
