import { createSocket } from "node:dgram";
import { once } from "node:events";
import { copyFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import Docker from "dockerode";
import { expect, onTestFinished, test } from "vitest";
import { Containers } from "../../dataplane/docker/containers.ts";
import { createLog } from "../../lib/log.ts";
import { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { serve } from "../support/origin.ts";
import { ADDRESS, ORIGIN_CA, STATE } from "./support/chart.ts";
import { docker, IMAGE, labelFlags, SOCKET, startContainer, TO_ORIGIN, useDockerGate } from "./support/docker.ts";
import { run } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { SANDBOX } from "./support/sandbox.ts";

const origin = await useOrigin();
const gate = await useDockerGate();
const BUSYBOX = "localhost/busybox:dev";
const ORDER = "https://api.shop.test/v1/orders/1";
const labelsOf = (namespace) => labelFlags({ ...SANDBOX, "tidegate.dev/namespace": namespace });
const TEAM_A = labelsOf("team-a");

test("the entrypoint runs its command with the gate's variables, no rights and its own exit status", async () => {
  const script = `id -u; grep CapPrm /proc/1/status; echo $SHOP_TOKEN; nft flush ruleset 2>/dev/null || echo kept
    node -e 'fetch("${ORDER}").then((answer) => console.log(answer.status))' 2>/dev/null; exit 7`;
  await startContainer("entered", ...TEAM_A, ...gate.entering, "--user=1000", "sh", "-c", script);
  expect(await docker("wait entered")).toBe("7");
  expect(await docker("logs entered")).toBe("1000\nCapPrm:\t0000000000000000\nreplaced_by_egress_proxy\nkept\n200");
  expect(origin.requests).toMatchObject([{ authorization: "Bearer example-shop-token" }]);

  const unsafe = gate.entering.filter((flag) => !flag.includes("no-new-privileges"));
  await expect(docker("run --rm", ...TEAM_A, ...unsafe, "true")).rejects.toThrow("no-new-privileges");
});

test("a namespace needs no manifests, and an image cannot choose its identity", async () => {
  const script = `fetch("${ORDER}").then((answer) => console.log(answer.status))`;
  expect(await docker("run --rm", ...labelsOf("elsewhere"), ...gate.entering, "node", "-e", script)).toBe("200");
  expect(origin.requests).toMatchObject([{ authorization: undefined }]);

  await startContainer("snapshot", "--label=tidegate.dev/user=ada@example.com", IMAGE);
  await docker("commit snapshot localhost/snapshot");
  onTestFinished(() => docker("rmi -f localhost/snapshot"));
  await startContainer("heir", ...TEAM_A, ...gate.entering.map((word) => word.replace(IMAGE, "localhost/snapshot")));
  const log = () => run("sh", ["-c", "docker logs heir 2>&1"]);
  await expect.poll(log).toContain("its image sets the label tidegate.dev/user");
});

test("a running container keeps its root through a rotation, and a new one gets the new root", async () => {
  const issuer = `const socket = tls.connect(443, "api.shop.test", { servername: "api.shop.test" }, () => {
    console.log(socket.getPeerCertificate().issuer.CN); socket.destroy() })`;
  const ca = async (verb) =>
    JSON.parse(await run("node", ["dist/cli/main.js", "ca", verb, "--json", `--state=${gate.state}`]));
  const startAndAsk = () => docker("run --rm", ...TEAM_A, ...gate.entering, "node", "-e", issuer);
  await startContainer("elder", ...TEAM_A, ...gate.entering);
  await expect.poll(() => docker("logs elder")).toContain('"ready"');
  const [current, old] = (await ca("rotate")).items.map(({ subject }) => subject.split("CN=")[1]);
  await expect.poll(startAndAsk).toBe(current);
  expect(await docker("exec -u 1000 -e NODE_EXTRA_CA_CERTS=/etc/tidegate/ca.crt elder node -e", issuer)).toBe(old);
});

test("while the event stream is lost no address names a sandbox, and afterwards the list is right", async () => {
  let cut = false;
  const relay = await serve(
    createServer((client) => {
      if (cut) return client.destroy();
      client.pipe(connect(SOCKET).on("error", () => client.destroy())).pipe(client);
    }),
  );
  const sandboxes = new SandboxIndex();
  const stopped = new AbortController();
  onTestFinished(() => stopped.abort());
  const settings = { namespace: "default", isNamespace: () => true, generationAt: () => 1 };
  const engine = new Docker({ host: "127.0.0.1", port: relay.port, protocol: "http" });
  const log = createLog({ write() {} });
  await new Containers({ docker: engine, sandboxes, log, signal: stopped.signal, ...settings }).start();

  const address = await startContainer("first", ...TEAM_A, "--cap-drop=NET_RAW", BUSYBOX);
  const owner = () => sandboxes.identify(address).sandbox;
  await expect.poll(owner).toMatchObject({ id: "first", namespace: "team-a" });
  // An agent that joins with Docker's default capabilities could forge any address there.
  await startContainer("forger", "--network=container:first", BUSYBOX);
  await expect.poll(owner).toBeUndefined();
  await docker("rm -f forger");
  await expect.poll(owner).toMatchObject({ id: "first" });
  const { uid } = owner();
  await docker("restart -t 0 first");
  await expect.poll(() => [sandboxes.get(uid), owner()?.id]).toEqual([undefined, "first"]);

  cut = true;
  for (const socket of relay.sockets) socket.destroy();
  await expect.poll(owner).toBeUndefined();
  expect(sandboxes.all()).toMatchObject([{ id: "first" }]);
  await docker("rm -f first");
  expect(await startContainer("second", ...labelsOf("team-b"), "--cap-drop=ALL", BUSYBOX)).toBe(address);
  cut = false;
  await expect.poll(() => sandboxes.all()).toMatchObject([{ id: "second", addresses: [address] }]);
});

test("the Compose example works from cold, and its agent reaches neither the API, nor DNS, nor the origin", async () => {
  const [manifests, override] = [join(STATE, "shop.yaml"), join(STATE, "compose.json")];
  // The engine's user may be unable to read the repository.
  copyFileSync("examples/local/shop.yaml", manifests);
  const command = ["--secret-from-env=shop/token=SHOP_TOKEN", "--upstream-ca=/origin.pem", ...TO_ORIGIN];
  // Even an API that listens on the network.
  command.push("--api-listen=0.0.0.0:8090");
  const services = { gate: { command, volumes: [`${ORIGIN_CA}:/origin.pem`] }, sandbox: { dns: [ADDRESS] } };
  writeFileSync(override, JSON.stringify({ services }));
  const variables = [
    `TIDEGATE_IMAGE=${IMAGE}`,
    "SHOP_TOKEN=real-token",
    `DOCKER_SOCKET=${SOCKET}`,
    `MANIFESTS=${manifests}`,
  ];
  const compose = (...args) =>
    run("env", [...variables, "docker-compose", "-f", "examples/compose/compose.yaml", "-f", override, ...args]);
  const queries = [];
  const resolver = createSocket("udp4", (query) => queries.push(query));
  await once(resolver.bind(53, ADDRESS), "listening");
  onTestFinished(() => void resolver.close());
  onTestFinished(() => compose("down", "--volumes", "--timeout=0"));
  await compose("up", "--wait");
  queries.length = 0;

  const agent = (script) => compose("exec", "-T", "agent", "sh", "-c", `${script} 2>&1; true`);
  expect(await agent(`curl -sS -H "Authorization: Bearer $SHOP_TOKEN" ${ORDER}`)).toContain("jsonrpc");
  expect(origin.requests).toMatchObject([{ authorization: "Bearer real-token" }]);
  const api = "http://172.30.99.2:8090/healthz";
  expect(await run("curl", ["-s", "--noproxy", "*", "-o/dev/null", "-w%{http_code}", api])).toBe("200");
  expect(await agent(`curl -sS ${api}`)).toContain("curl: (7)");
  expect(await agent(`curl -sS -x 172.30.99.2:8080 ${api}`)).toContain("destination_blocked");
  expect(await agent(`curl -sSk https://${ADDRESS}/`)).toContain("unrecognized name");
  expect(await agent("nslookup -type=a leak.example.test")).toMatch(/Address: 198\.1[89]\./);
  expect([queries, origin.connections]).toEqual([[], 1]);
  expect(await agent("ls /etc/tidegate")).toBe("bundle.crt\nca.crt\nextra.crt\ngeneration\ntruststore.p12\n");
});
