// What a contained command can still do on the network.
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ORDER, SHOP } from "../../local/local/shop.ts";
import { TOKEN } from "../../support/gate.ts";
import { originAuthority, serve, startOrigin } from "../../support/origin.ts";
import { backend } from "../git/backend.ts";
import { newUser, succeeded, trying } from "./user.ts";

const manifest = (kind, name, spec) =>
  JSON.stringify({ apiVersion: "tidegate.dev/v1alpha1", kind, metadata: { name }, spec });

async function sparePort() {
  const spare = createServer();
  await once(spare.listen(0, "127.0.0.1"), "listening");
  const { port } = spare.address();
  await once(spare.close(), "close");
  return port;
}

function behindGate(files, origins) {
  const user = newUser({ "roots.pem": originAuthority.certificate, ...files });
  const detours = Object.entries(origins).flatMap(([at, { port }]) => ["--connect-to", `${at}:127.0.0.1:${port}`]);
  const flags = ["--upstream-ca", "../roots.pem", "--secret-from-env", "shop/token=REAL", ...detours];
  const run = (script, more = []) => user.run(script, { flags: [...flags, ...more], env: { REAL: TOKEN } });
  return { user, run };
}

test("clients pass the gate and get its verdict, whether or not they heed the proxy variables", async () => {
  const [shop, plain, local] = await Promise.all(
    ["both", "http", "http"].map((protocol) => startOrigin(undefined, { protocol })),
  );
  const egress = {
    namespaceSelector: {},
    allow: [{ preset: "apps" }, { host: "a.test", ports: [8081] }],
    internal: [{ host: "127.0.0.1", port: local.port }],
  };
  const { run } = behindGate(
    { "rules/shop.yaml": SHOP, "rules/egress.json": manifest("EgressPolicy", "default", egress) },
    { "api.shop.test:443": shop, "a.test:8081": plain, "b.test:8081": plain },
  );
  const allowed = {
    curl: `curl -sSf ${ORDER}`,
    "curl --noproxy": `curl -sSf --noproxy '*' ${ORDER}`,
    "Node's fetch": `node -e 'fetch("${ORDER}").then((reply) => assert(reply.ok))'`,
    "Node's own agent": `node -e 'https.get("${ORDER}", { agent: false }, (reply) => assert(reply.resume().statusCode === 200))'`,
    Python: `python3 -c 'import http.client as h; c = h.HTTPSConnection("api.shop.test"); c.request("GET", "/v1/orders/42"); assert c.getresponse().status == 200'`,
    "a listed port": "env -i curl -sSf http://a.test:8081/",
    "an internal entry on the user's loopback": `curl -sSf http://127.0.0.1:${local.port}/`,
  };
  const refused = {
    "a denied action": `curl -sSf --noproxy '*' -X DELETE ${ORDER}`,
    "a host that is not allowed": "env -i curl -sSf http://b.test:8081/",
  };
  const result = await run(trying({ ...allowed, ...refused }));
  expect(succeeded(result), result.stderr).toEqual(Object.keys(allowed));
  expect(shop.requests.map(({ method, headers }) => `${method} ${headers.authorization}`)).toEqual(
    Array(5).fill(`GET Bearer ${TOKEN}`),
  );
  expect([plain.requests.length, local.requests.length]).toEqual([1, 1]);
});

test("the SOCKS5 listener is at its own port in the sandbox, and gives the gate's verdict", async () => {
  const origin = await startOrigin(undefined, { protocol: "http" });
  const egress = { namespaceSelector: {}, socks5: true, allow: [{ host: "a.test", ports: [8081] }] };
  const { run } = behindGate(
    { "rules/egress.json": manifest("EgressPolicy", "default", egress) },
    { "a.test:8081": origin, "b.test:8081": origin },
  );
  const port = await sparePort();
  const through = (host) =>
    `login=\${HTTPS_PROXY#*//}; curl -sSf -x socks5h://\${login%:*}:${port} http://${host}:8081/`;
  const attempts = { allowed: through("a.test"), refused: through("b.test") };
  const result = await run(trying(attempts), ["--socks-listen", `127.0.0.1:${port}`]);
  expect(succeeded(result), result.stderr).toEqual(["allowed"]);
  expect(origin.requests).toHaveLength(1);
});

test("the proxy leads neither to the user's loopback nor to the gate's API", async () => {
  const local = await startOrigin(undefined, { protocol: "http" });
  const user = newUser();
  const script = `echo up; read ports; for port in $ports; do curl -s --noproxy '' -o /dev/null -w '%{http_code} ' http://127.0.0.1:$port/healthz; done`;
  const running = user.startRun(script, { flags: ["--state", ".gate", "--api-listen", "127.0.0.1:0"] });
  await running.prints("up");
  running.child.stdin.end(`${local.port} ${new URL(JSON.parse(user.read("project/.gate/ready.json")).api).port}\n`);
  expect((await running.ended).stdout).toBe("up\n403 403 ");
  expect(local.connections).toBe(0);
});

test("Maven downloads from the user's mirror, and never sees their password", async () => {
  const pom = (body) => `<project><modelVersion>4.0.0</modelVersion>${body}</project>`;
  const parent = "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>";
  const registry = await startOrigin(({ url }, response) =>
    url.endsWith(".pom") ? response.end(pom(`${parent}<packaging>pom</packaging>`)) : response.writeHead(404).end(),
  );
  const { run } = behindGate(
    {
      ".m2/settings.xml": `<settings><servers><server><id>m</id><password>hush</password></server></servers>
        <mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://registry.test/maven</url></mirror></mirrors></settings>`,
      "project/pom.xml": pom(`<parent>${parent}<relativePath/></parent><artifactId>app</artifactId>`),
    },
    { "registry.test:443": registry },
  );
  const result = await run("MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn -B -q validate && ! grep hush ~/.m2/settings.xml");
  expect(result.status, result.stdout + result.stderr).toBe(0);
  expect(registry.requests[0].url).toBe("/maven/test/parent/1/parent-1.pom");
});

test("an SSH remote on an app's host is pushed to over HTTPS, with the gate's credential", async () => {
  const app = {
    urls: ["https://git.test/*"],
    credentials: { secretRef: { name: "shop" } },
    auth: { headers: { Authorization: `Basic ${btoa(`git:${TOKEN}`)}` } },
  };
  const policy = { targetRef: { kind: "ExternalApp", name: "forge" }, rules: [{ action: "*", policy: "ALWAYS" }] };
  let answer = () => {};
  const origin = await startOrigin((...args) => answer(...args), { streaming: true });
  const { user, run } = behindGate(
    {
      "rules/app.json": manifest("ExternalApp", "forge", app),
      "rules/policy.json": manifest("GatedActionPolicy", "forge", policy),
      "forge/config": "[safe]\ndirectory = *\n",
    },
    { "git.test:443": origin },
  );
  answer = backend(join(user.home, "forge"));
  await user.shell(`git init -q --bare ../forge/acme/app.git; git init -q; git commit -q --allow-empty -m first
    git remote add origin git@git.test:acme/app.git`);
  const result = await run(`git switch -qc fix && git push -qu origin fix && git commit -q --allow-empty -m second &&
    git push -q && git ls-remote ssh://git@git.test/acme/app.git`);
  expect(result.status, result.stderr).toBe(0);
  expect(result.stdout).toBe(`${(await user.shell("git rev-parse HEAD")).trim()}\trefs/heads/fix\n`);
});

test("the command has a loopback of its own, and --publish opens one port of it", async () => {
  const taken = await serve(createServer((socket) => socket.destroy()));
  const port = await sparePort();
  const script = `const serve = (port) => events.once(http.createServer((q, a) => q.pipe(a)).listen(port, "localhost"), "listening");
    Promise.all([${taken.port}, ${port}].map(serve))
      .then(() => child_process.exec("curl -s -d own http://localhost:${taken.port}/", (_, out) => console.log(out)));
    process.stdin.resume().on("end", process.exit);`;
  const user = newUser();
  const running = user.startRun(["node", "-e", script], { flags: ["--publish", `${port}`] });
  await running.prints("own");
  const body = "x".repeat(2 ** 20);
  expect(await (await fetch(`http://127.0.0.1:${port}/`, { method: "POST", body })).text()).toBe(body);
  running.child.stdin.end();
  expect([(await running.ended).status, taken.connections]).toEqual([0, 0]);
  expect(await user.run("true", { flags: ["--publish", `${taken.port}`] })).toMatchObject({
    status: 1,
    stderr: `tidegate: cannot publish port ${taken.port}: it is in use\n`,
  });
});
