// Real clients with no proxy variables, behind the real firewall, sidecar and gate.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { BINARY, folderWith, ROOT } from "../../support/cli.ts";
import { egress, gateAuthority, shop, startGate, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { exposeGate, GATES, INSIDE, OUTSIDE, startNetwork } from "./network.ts";

const RULES = egress({
  allow: [
    { host: "api.shop.test" },
    { host: "a.test", ports: [443, 8443] },
    { host: "b.test", methods: ["GET"] },
    { host: "git.test" },
  ],
});

async function startSandbox({ families = ["v4", "v6"], answer = undefined, reachable = true } = {}) {
  const secure = await startOrigin(answer);
  const plain = await startOrigin(undefined, { protocol: "http" });
  const origins = { "api.shop.test": secure, "a.test": secure, "b.test": plain, "git.test": plain };
  const gate = await startGate([...shop(), RULES], { origins });
  const { outside, inside } = await startNetwork(families);
  if (reachable) await exposeGate(outside, gate);
  const flags = [...GATES, "--port", "8443"];
  const sidecar = inside.start([process.execPath, BINARY, "sidecar", ...flags]);
  let log = "";
  sidecar.stdout.on("data", (text) => (log += text));
  expect((await inside.tidegate("init", ...flags, "--await-sidecar")).status).toBe(0);

  const folder = folderWith({
    "resolv.conf": `nameserver ${OUTSIDE[families[0]]}\nsearch team-a.svc.cluster.local\noptions ndots:5\n`,
    "ca.pem": gateAuthority.certificate + originAuthority.certificate,
  });
  const mounting = `mount --bind ${join(folder, "resolv.conf")} /etc/resolv.conf && exec "$@"`;
  const run = (...command) => inside.run("unshare", "-m", "sh", "-c", mounting, "sh", ...command);
  const curl = (...args) => run("curl", "-sS", "--cacert", join(folder, "ca.pem"), ...args);
  return { gate, secure, plain, outside, inside, sidecar, run, curl, log: () => log };
}

test.each([[["v4", "v6"]], [["v6"]]])(
  "TLS and HTTP reach the gate by name from a sandbox with %j",
  async (families) => {
    const { gate, secure, plain, curl } = await startSandbox({ families });
    for (const url of ["https://api.shop.test/v1/orders/1", "https://a.test/", "https://a.test:8443/"]) {
      expect(await curl(url)).toMatchObject({ stdout: "ok", stderr: "" });
    }
    expect(secure.requests.map(({ headers }) => headers.authorization)).toEqual([
      `Bearer ${TOKEN}`,
      undefined,
      undefined,
    ]);
    // curl would keep the connection for the second.
    expect((await curl("http://b.test/1?$1", "http://b.test/2")).stdout).toBe("okok");
    expect(plain.requests.map(({ url }) => url)).toEqual(["/1?$1", "/2"]);
    await expect
      .poll(() => gate.records().map(({ host, port }) => `${host}:${port}`))
      .toEqual(["api.shop.test:443", "a.test:443", "a.test:8443", "b.test:80", "b.test:80"]);
  },
);

test("refusals, WebSocket, DNS over TCP, and what a neighbour can reach", async () => {
  const { plain, outside, run, curl, log } = await startSandbox();
  expect((await curl("-d", "x", "http://b.test/")).stdout).toContain("does not allow that method");
  for (const scheme of ["http", "https"])
    expect((await curl(`${scheme}://tidegate.internal/`)).stdout).toContain("You are the sandbox team-a/agent");
  expect((await curl("https://other.test/")).stderr).toContain("alert access denied");
  expect((await curl(`https://${OUTSIDE.v4}/`)).stderr).toContain("unrecognized name");
  expect((await curl("-H", "Host:", "http://b.test/")).stdout).toContain("needs a valid Host");
  expect((await curl("--http2-prior-knowledge", "http://b.test/")).status).not.toBe(0);
  expect((await curl("https://a.test:9443/")).status).toBe(7);
  expect(plain.requests).toEqual([]);
  for (const reason of ['"destination_blocked","host":"other.test"', "no_server_name", "no_host", "not_tls_or_http1"]) {
    expect(log()).toContain(reason);
  }

  new WebSocketServer({ server: plain.server }).on("connection", (peer) => peer.on("message", (m) => peer.send(m)));
  const chat = `const peer = new (require("${ROOT}node_modules/ws"))("ws://git.test/");
    peer.on("open", () => peer.send("echo")).on("message", (m) => process.stdout.write(m, () => process.exit()))`;
  expect((await run(process.execPath, "-e", chat)).stdout).toBe("echo");
  expect((await run("env", "RES_OPTIONS=use-vc", "getent", "ahosts", "a.test")).stdout).toMatch(/^198\.1[89]\./);

  const knock = `for (const host of ${JSON.stringify(Object.values(INSIDE))}) for (let port = 61000; port < 61005; port++)
    net.connect(port, host, () => console.log(port)).on("error", () => {}).end()`;
  expect((await outside.run(process.execPath, "-e", knock)).stdout).toBe("61000\n61000\n");
});

test("a gate that is down is an error at once", async () => {
  const { curl } = await startSandbox({ reachable: false });
  expect((await curl("-w", "%{http_code}", "http://b.test/")).stdout).toMatch(/unreachable.*503$/);
  expect((await curl("https://a.test/")).stderr).toContain("alert internal error");
});

test("after SIGTERM the sidecar finishes an open request, and then exits", async () => {
  let respond: () => void;
  const { sidecar, curl, log } = await startSandbox({
    answer: (_, response) => (respond = () => response.end("late")),
  });
  const asked = curl("https://a.test/");
  await expect.poll(() => respond).toBeDefined();
  sidecar.kill();
  await expect.poll(log).toContain('"stopping"');
  respond();
  expect((await asked).stdout).toBe("late");
  await expect.poll(() => sidecar.exitCode).toBe(0);
});

test("the sidecar keeps under 32 MiB of its own through 100 downloads at once", async () => {
  const block = Buffer.alloc(1 << 20);
  const answer = (_, response) => Readable.from(Array(3).fill(block)).pipe(response);
  const { sidecar, curl } = await startSandbox({ answer });
  const parallel = ["--http1.1", "-Z", "--parallel-immediate", "--parallel-max", "100"];
  const { stdout } = await curl(...parallel, "-o", "/dev/null", "-w", "%{size_download}\n", "https://a.test/[1-100]");
  expect(stdout).toBe(`${3 << 20}\n`.repeat(100));
  const status = readFileSync(`/proc/${sidecar.pid}/status`, "utf8");
  const kibibytes = (name) => Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)[1]);
  // Node's own program is mapped from the image, shared by all the sandboxes of a node, and can be paged out.
  expect(kibibytes("VmHWM") - kibibytes("RssFile")).toBeLessThan(32 * 1024);
});
