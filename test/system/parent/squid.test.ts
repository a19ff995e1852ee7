import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, tidegate } from "../../support/cli.ts";
import { send } from "../../support/client.ts";
import { egress, openShop, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { PARENT_AUTHORIZATION, PARENT_LOGIN, startGateBehind, withoutDns } from "../../support/parent.ts";
import { startSquid } from "../../support/squid.ts";

function companyCa() {
  const cwd = folderWith();
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Company -keyout key -out cert";
  execFileSync("openssl", request.split(" "), { cwd, stdio: "ignore" });
  return { cert: readFileSync(join(cwd, "cert"), "utf8"), key: readFileSync(join(cwd, "key"), "utf8") };
}

test("behind a Squid that wants a login and alone resolves names", async () => {
  const [origin, plain] = [await startOrigin(), await startOrigin(undefined, { protocol: "http" })];
  const closing = await startOrigin(undefined, { protocol: "http" });
  const ca = companyCa();
  const names = ["api.shop.test", "a.test", "b.test", "rebound.test"];
  const { ports, served } = await startSquid({ names, tunnels: [origin.port], ca });
  const at = (host) => `https://${host}:${origin.port}/`;
  const plainUrl = `http://a.test:${plain.port}/plain?q=1`;
  const resources = [
    ...openShop({ urls: [`${at("api.shop.test")}*`] }),
    egress({ allow: [{ host: "a.test" }, { host: "denied.test" }, { host: "*" }] }),
  ];

  for (const scheme of ["http", "https"]) {
    const gate = await startGateBehind(`${scheme}://${PARENT_LOGIN}@127.0.0.1:${ports[scheme]}`, resources);
    for (const h2 of [false, true]) {
      expect((await send(gate, at("api.shop.test"), { h2 })).text).toBe("ok");
      const { httpVersion, headers } = origin.requests.at(-1);
      expect([httpVersion, headers.authorization]).toEqual([h2 ? "2.0" : "1.1", `Bearer ${TOKEN}`]);
    }
    expect(await send(gate, at("a.test"))).toMatchObject({ text: "ok", signer: "origin" });
    expect(await send(gate, at("b.test"))).toMatchObject({ text: "ok", signer: "gate" });
    for (const body of ["one", "two"]) {
      expect((await send(gate, plainUrl, { method: "POST", body })).text).toBe("ok");
      expect([plain.requests.at(-1).url, `${plain.requests.at(-1).body}`]).toEqual(["/plain?q=1", body]);
    }
    const trace = await send(gate, plainUrl, { method: "TRACE", headers: { "Max-Forwards": "0" } });
    expect(trace.text).toBe("ok");

    const before = origin.requests.length;
    expect((await send(gate, at("rebound.test"))).text).toContain("ERR_TLS_CERT_ALTNAME_INVALID");
    expect(origin.requests.length).toBe(before);
    for (const url of [at("denied.test"), "http://denied.test/"])
      expect((await send(gate, url)).json()).toEqual({
        error: "destination_blocked",
        message: expect.stringContaining("parent proxy, because it does not allow that (status 403)"),
      });
    expect(gate.direct).toEqual([]);
  }
  await expect.poll(served).toContain(`egress CONNECT a.test:${origin.port}`);

  const gate = await startGateBehind(`http://${PARENT_LOGIN}@127.0.0.1:${ports.http}`, resources);
  closing.server.close();
  expect((await send(gate, `http://a.test:${closing.port}/`)).text).toContain("it could not get there (status 503)");
  const stranger = await startGateBehind(`http://egress:wrong@127.0.0.1:${ports.http}`, resources);
  for (const url of [at("a.test"), at("api.shop.test"), plainUrl])
    expect(await send(stranger, url)).toMatchObject({ status: 502, text: expect.stringContaining("(status 407)") });

  // A parent that intercepts is trusted as origins are, and not by the CA that is given for its own port.
  const bumping = `http://${PARENT_LOGIN}@127.0.0.1:${ports.bump}`;
  const doubting = await startGateBehind(bumping, resources, { parent: { ca: [ca.cert] } });
  expect((await send(doubting, at("api.shop.test"))).text).toContain("could not set up verified TLS");
  const trusting = await startGateBehind(bumping, resources, { roots: [originAuthority.certificate, ca.cert] });
  for (const h2 of [false, true]) expect((await send(trusting, at("api.shop.test"), { h2 })).text).toBe("ok");
  const before = origin.requests.length;
  const page = await send(trusting, at("rebound.test"));
  expect([page.status >= 500, origin.requests.length]).toEqual([true, before]);

  const heard = JSON.stringify([page.text, [...origin.requests, ...plain.requests].map(({ raw }) => raw)]);
  expect(heard).not.toContain(PARENT_AUTHORIZATION.slice(6, -4));
});

test("a contained run follows the user's https_proxy to Squid, and shows its command nothing of it", async () => {
  const origin = await startOrigin();
  const { ports, served } = await startSquid({ names: ["a.test"], tunnels: [origin.port], ca: companyCa() });
  const files = { "egress.yaml": JSON.stringify(egress({ allow: [{ host: "*" }] })) };
  const roots = join(folderWith({ "roots.pem": originAuthority.certificate }), "roots.pem");
  const script = `curl -sS https://a.test:${origin.port}/; echo; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline`;
  const https_proxy = `http://${PARENT_LOGIN}@127.0.0.1:${ports.http}`;
  const { stdout, stderr } = await tidegate(
    ["run", "-f", folderWith(files), "--upstream-ca", roots, "--", "sh", "-c", script],
    { cwd: folderWith(), env: { ...withoutDns(), HOME: folderWith(), https_proxy } },
  );
  expect(stdout, stderr).toMatch(/^ok\n.*https_proxy=/s);
  expect(stdout + stderr).not.toContain(PARENT_LOGIN);
  await expect.poll(served).toContain(`egress CONNECT a.test:${origin.port}`);
});
