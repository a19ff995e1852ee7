import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BINARY, folderWith } from "../../support/cli.ts";
import { GATE, GATES, INSIDE, OUTSIDE, startNetwork } from "./network.ts";

const udpOf = (host) => (host.includes(":") ? "udp6" : "udp4");

/** Which of the places answer. UDP's verdict is the sender's error, or the echo. */
async function reachable(from, places) {
  const script = `Promise.all(${JSON.stringify(places)}.map(([protocol, host, port]) => new Promise((resolve) => {
    const socket = protocol === "tcp" ? net.connect(port, host).on("data", () => resolve(true)) : dgram.createSocket(protocol);
    socket.on("error", () => resolve(false)).on("message", () => resolve(true));
    if (protocol !== "tcp") socket.connect(port, host, () => socket.send("?", (error) => error && resolve(false)));
  }))).then((answers) => process.stdout.write(JSON.stringify(answers), () => process.exit()))`;
  const answers = JSON.parse((await from.run(process.execPath, "-e", script)).stdout);
  return places.filter((_, index) => answers[index]);
}

async function listening(where, places) {
  const seen = [];
  for (const [index, socket] of (await where.bind(...places)).entries()) {
    socket.on("connection", (client) => seen.push(places[index]) && client.on("error", () => {}).end("!"));
    socket.on("message", (_, { port, address }) => seen.push(places[index]) && socket.send("!", port, address));
  }
  return seen;
}

const both = (hosts, ports) =>
  hosts.flatMap((host) => ports.flatMap((port) => ["tcp", udpOf(host)].map((protocol) => [protocol, host, port])));

test("only loopback, replies and the gate's ports are open, over both families", async () => {
  const { outside, inside } = await startNetwork();
  const far = both([...Object.values(OUTSIDE), ...Object.values(GATE)], [22, 53, 80, 443, 1080, 8080, 8090]);
  const near = both(["127.0.0.1", "::1", ...Object.values(INSIDE)], [53, 80, 3000]);
  const dockerDns = both(["127.0.0.11"], [53, 40000]);
  const seen = await listening(outside, far);
  await listening(inside, [...near, ...dockerDns]);
  expect(await reachable(inside, [...far, ...dockerDns])).toEqual([...far, ...dockerDns]);

  const toGate = (...ports) =>
    far.filter(([protocol, host, port]) => protocol === "tcp" && host.endsWith("5") && ports.includes(port));
  expect((await inside.tidegate("init", ...GATES, "--socks-port", "1080")).status).toBe(0);
  await inside.sh("ip neighbour flush all");
  seen.length = 0;
  expect(await reachable(inside, [...far, ...dockerDns])).toEqual(toGate(1080, 8080));
  expect(seen.sort()).toEqual(toGate(1080, 8080).sort());
  expect(await reachable(inside, near)).toEqual(near);
  const served = near.filter(([, host]) => Object.values(INSIDE).includes(host));
  expect(await reachable(outside, served)).toEqual(served);

  // A second run replaces the rules.
  expect((await inside.tidegate("init", ...GATES)).status).toBe(0);
  expect(await reachable(inside, far)).toEqual(toGate(8080));
});

test("a packet that the sandbox sends itself from a foreign address opens no way back to that address", async () => {
  const { outside, inside } = await startNetwork();
  await listening(outside, [["udp6", OUTSIDE.v6, 4000]]);
  await inside.tidegate("init", ...GATES);
  const script = `
import socket
own, foreign = (socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) for _ in "ab")
own.bind(("${INSIDE.v6}", 5000))
foreign.setsockopt(socket.SOL_IP, 15, 1)  # IP_FREEBIND
foreign.bind(("${OUTSIDE.v6}", 4000))
for sender, receiver in (foreign, own), (own, foreign):
    try: print(sender.sendto(b"?", receiver.getsockname()))
    except PermissionError: print("refused")`;
  expect((await inside.run("python3", "-c", script)).stdout).toBe("refused\nrefused\n");
});

test("init fails, with the cause, where it may not change the rules", async () => {
  const { inside } = await startNetwork();
  const bare = ["setpriv", "--bounding-set=-all", process.execPath, BINARY, "init", ...GATES];
  expect(await inside.run(...bare)).toMatchObject({ status: 1, stderr: expect.stringContaining("NET_ADMIN") });
  expect((await inside.run(...bare, "--no-firewall")).status).toBe(0);
  expect(await inside.sh("nft list ruleset")).toBe("");
});

test("init waits for a bundle that holds its root, for the sidecar, and then for the gate", async () => {
  const { outside, inside } = await startNetwork();
  let status = 503;
  const [server] = await outside.bind(["tcp", GATE.v4, 8080]);
  server.on("connection", (client) =>
    client.on("error", () => {}).once("data", () => client.end(`HTTP/1.0 ${status} \r\n\r\nNot known yet.`)),
  );
  const folder = folderWith({ generation: "1" });
  const waits = ["--trust-dir", folder, "--ca-generation", "2", "--await", `http://${GATE.v4}:8080/known`];
  const init = inside.start([process.execPath, BINARY, "init", ...GATES, ...waits, "--await-sidecar"]);
  let said = "";
  init.stderr.on("data", (text) => (said += text));
  await expect.poll(() => said).toContain("generation 1, and 2 is needed");
  writeFileSync(join(folder, "generation"), "3");
  await expect.poll(() => said).toContain('"for":"the sidecar"');
  inside.start([process.execPath, BINARY, "sidecar", ...GATES]);
  await expect.poll(() => said).toContain("503: Not known yet.");
  expect(init.exitCode).toBeNull();
  status = 200;
  await expect.poll(() => init.exitCode).toBe(0);
});
