import { join } from "node:path";
import { expect, test } from "vitest";
import { parentOf } from "../../../cli/parent-proxy.ts";
import { sandboxEnvironment } from "../../../lib/sandbox/environment.ts";
import { folderWith, tidegate } from "../../support/cli.ts";
import { compile, egress, openShop, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { PARENT_PASSWORD, startParent, withoutDns } from "../../support/parent.ts";

const manifests = (resources) =>
  folderWith({ "all.yaml": resources.map((any) => JSON.stringify(any)).join("\n---\n") });

test("run follows the user's HTTPS_PROXY, and its command gets neither that nor its login", async () => {
  const origin = await startOrigin();
  const parent = await startParent({ "api.shop.test:443": origin });
  const roots = join(folderWith({ "roots.pem": originAuthority.certificate }), "roots.pem");
  const script =
    'fetch("https://api.shop.test/").then((reply) => console.log(reply.status, JSON.stringify(process.env)))';
  const flags = ["--no-sandbox", "--json", "-f", manifests(openShop()), "--upstream-ca", roots];
  const env = {
    ...withoutDns(),
    HTTPS_PROXY: `127.0.0.1:${parent.port}`,
    TIDEGATE_PARENT_PROXY_USERNAME: "egress",
    TIDEGATE_PARENT_PROXY_PASSWORD: PARENT_PASSWORD,
  };
  const { stdout, stderr } = await tidegate(["run", ...flags, "--", process.execPath, "-e", script], { env });
  expect(stdout).toMatch(/^200 /);
  expect([parent.asked, origin.requests[0].headers.authorization]).toEqual([
    ["CONNECT api.shop.test:443"],
    `Bearer ${TOKEN}`,
  ]);
  expect(stderr).toContain('"via":"parent"');
  expect(stdout).not.toContain(env.HTTPS_PROXY);
  expect(stdout + stderr).not.toContain(PARENT_PASSWORD);
});

test("the variables that a gate gives its sandbox name no parent", () => {
  const { cluster, namespaces } = compile([]);
  const files = { caFile: "", bundleFile: "", sandbox: { labels: {} }, namespace: namespaces[0], cluster };
  const env = sandboxEnvironment({ ...files, proxyUrl: "http://tidegate:password@127.0.0.1:40000" });
  expect(parentOf({}, { env, variables: true })).toBeUndefined();
});

test("explain names the route, and a bad URL is refused without being repeated", async () => {
  const explain = ["explain", "-f", manifests([egress({ allow: [{ host: "*" }] })]), "GET", "https://a.test/"];
  const { stdout } = await tidegate(explain, { env: { https_proxy: "http://ada:hush@proxy.example:3128" } });
  expect(stdout).toMatch(/Connection +intercepted.*\n +Route +through the parent proxy proxy.example:3128,/);
  const { status, stderr } = await tidegate([...explain, "--parent-proxy", "socks5://ada:hush@proxy.example"]);
  expect([status, stderr]).toEqual([1, expect.stringContaining("Write --parent-proxy as http://")]);
  expect(stdout + stderr).not.toContain("hush");
});
