import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createAuthority } from "../../../lib/pki/authority.ts";
import { folderWith, startUp, tidegate } from "../../support/cli.ts";
import { ORDER, sourced, startShop, through } from "../local/shop.ts";

test("a running gate takes up a rotation without failing a client, and a revocation at once", async () => {
  const { args, state, env } = await startShop();
  const gate = await startUp([...args, "--state", state], { env });
  const ca = (...words) => tidegate(["ca", ...words, "--state", state]);
  const before = join(folderWith({ "ca.pem": readFileSync(gate.ready.caFile) }), "ca.pem");
  const order = (caFile) => through({ proxy: sourced(state).HTTPS_PROXY, caFile }, ORDER).then(({ status }) => status);

  expect((await ca("rotate")).stdout).toMatch(/^ROOT +STATE.*\n2 +current +ecdsa-p256 +tidegate .*\n1 +retiring /);
  await expect.poll(() => gate.events("ca_rotated")).toHaveLength(1);
  expect([await order(before), await order(gate.ready.caFile)]).toEqual([200, 200]);

  expect(JSON.parse((await ca("rotate", "--revoke", "--json")).stdout).items).toMatchObject([{ generation: 3 }]);
  await expect.poll(() => gate.events("ca_rotated")).toHaveLength(2);
  await expect(order(before)).rejects.toThrow("certificate");
  expect(await order(gate.ready.caFile)).toBe(200);
});

test("a CA of your own is checked, and a folder without a CA is not given one by accident", async () => {
  const [own, other] = [await createAuthority(), await createAuthority()];
  const asSaved = (pem) => `\uFEFF${pem.replaceAll("\n", "\r\n")}`;
  const cwd = folderWith({ crt: asSaved(own.certificate), key: asSaved(own.key), other: other.key });
  const ca = (...words) => tidegate(["ca", ...words, "--state", "state"], { cwd });
  for (const [words, message] of [
    [["rotate"], "holds no CA"],
    [["rotate", "--cert", "crt", "--key", "other"], "does not belong"],
  ]) {
    expect(await ca(...words)).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
  }
  await ca("rotate", "--cert", "crt", "--key", "key");
  expect(JSON.parse((await ca("status", "--json")).stdout).items).toMatchObject([{ generation: 1, source: "user" }]);
  expect(readFileSync(join(cwd, "state/ca.pem"), "utf8")).toBe(own.certificate);
});
