import { readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { withEnvSecrets } from "../../../cli/local/env-secrets.ts";
import { readUpstreamCa } from "../../../cli/local/trust.ts";
import { lockFolder } from "../../../cli/state/lock.ts";
import { StateFolder } from "../../../cli/state/state.ts";
import { createAuthority } from "../../../lib/pki/authority.ts";
import { folderWith } from "../../support/cli.ts";

const several = (start) => Array.from({ length: 4 }, start);

test("those who start together agree on one CA and one token", async () => {
  const folder = folderWith();
  const authorities = await Promise.all(several(() => new StateFolder(folder).authority()));
  const tokens = await Promise.all(several(() => new StateFolder(folder).secret("token")));
  expect(new Set(authorities.map(({ pem }) => pem)).size).toBe(1);
  expect(new Set(tokens).size).toBe(1);
});

test("of those who lock together exactly one wins, and the lock can be taken again", async () => {
  const folder = folderWith();
  const results = await Promise.allSettled(several(() => lockFolder(folder)));
  const winners = results.filter(({ status }) => status === "fulfilled");
  expect(winners).toHaveLength(1);
  winners[0].value();
  (await lockFolder(folder))();
});

test.each([
  ["half a key file", "ca-roots.json", (path) => truncateSync(path, 400), "cut short"],
  ["an empty key file", "ca-roots.json", (path) => truncateSync(path, 0), "cut short"],
  ["no key file", "ca-roots.json", (path) => rmSync(path), "key is missing"],
])("%s fails loudly and is not replaced", async (_, name, damage, message) => {
  const state = new StateFolder(folderWith());
  await state.authority();
  damage(state.path(name));
  const published = readFileSync(state.path("ca.pem"), "utf8");
  await expect(state.authority()).rejects.toThrow(message);
  await expect(state.authority()).rejects.toThrow(state.path("ca-roots.json"));
  expect(readFileSync(state.path("ca.pem"), "utf8")).toBe(published);
});

test("an empty token is refused", async () => {
  await expect(new StateFolder(folderWith({ token: "\n" })).secret("token")).rejects.toThrow("token is damaged");
});

test("--upstream-ca reads every certificate, and refuses a file with none or with half of one", async () => {
  const { certificate, key } = await createAuthority();
  const file = `${folderWith()}/roots.pem`;
  const read = (text) => {
    writeFileSync(file, text);
    return readUpstreamCa(file);
  };
  expect(read(`\uFEFF# ours\r\n${certificate.replaceAll("\n", "\r\n")}${certificate}`)).toEqual([
    certificate,
    certificate,
  ]);
  expect(() => read(key)).toThrow("no PEM certificate");
  expect(() => read(certificate + certificate.slice(0, 200))).toThrow(file);
});

test("--secret-from-env extends and labels a Secret, and reaches no other tenant", () => {
  const written = ["a", "b"].map((namespace) => ({
    namespace,
    name: "s",
    labels: {},
    data: { user: "u", key: "old" },
  }));
  const labels = { "tidegate.dev/credential": "true" };
  expect(withEnvSecrets(written, [{ name: "s", key: "key", value: "new" }], () => "a")).toEqual([
    { namespace: "a", name: "s", labels, data: { user: "u", key: "new" } },
    written[1],
    { namespace: "tidegate-system", name: "s", labels, data: { key: "new" } },
  ]);
});
