import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ORDER, SHOP, startShop } from "../../local/local/shop.ts";
import { startUp, tidegate } from "../../support/cli.ts";

const pod = (name, address, labels = "{}") =>
  `---\n{apiVersion: v1, kind: Pod, metadata: {name: ${name}, labels: ${labels}}, status: {podIP: ${address}}}\n`;
const egress = (spec) =>
  `{apiVersion: tidegate.dev/v1alpha1, kind: EgressPolicy, metadata: {name: a}, spec: {namespaceSelector: {}, ${spec}}}`;

test("up reads Pods from standard input, and curl is known by its source address", async () => {
  const { shop, state, args, env } = await startShop();
  const input = pod("agent", "127.0.0.2") + pod("web", "127.0.0.3", '{tidegate.dev/sandbox: "false"}');
  const { ready } = await startUp([...args, "--state", state, "-f", "-"], { env, input });
  const curl = (address) =>
    promisify(execFile)("curl", ["-qsS", "--interface", address, "-x", ready.proxy, "--cacert", ready.caFile, ORDER], {
      env: { PATH: process.env.PATH },
    });
  expect((await curl("127.0.0.2")).stdout).toContain("Tide clock");
  await expect(curl("127.0.0.3")).rejects.toThrow("403");
  expect(shop.done).toHaveLength(1);
});

test("under run, Python is the local sandbox even if the files hold Pods", async () => {
  const { args, env } = await startShop({ "shop.yaml": SHOP + pod("agent", "127.0.0.2") });
  const script = `import urllib.request as r; print(r.urlopen("${ORDER}").status)`;
  expect(await tidegate(["run", "--no-sandbox", ...args, "--", "python3", "-c", script], { env })).toMatchObject({
    stdout: "200\n",
  });
});

test("--secret-from-env feeds an EgressPolicy's secret, and an internal entry opens a local server", async () => {
  const { internal, args, env } = await startShop({});
  const secret = '{header: Authorization, template: "Bearer {value}", secretKeyRef: {name: shop, key: token}}';
  const input = egress(
    `allow: [{host: api.shop.test, secret: ${secret}}], internal: [{host: 127.0.0.1, port: ${internal.port}}]`,
  );
  const curl = ["curl", "-qsS", ORDER, `http://127.0.0.1:${internal.port}/`];
  const { stdout } = await tidegate(["run", "--no-sandbox", ...args, "-f", "-", "--", ...curl], { env, input });
  expect(stdout).toMatch(/Tide clock.*An internal service/);
});
