import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { createAuthority, issueLeaf, loadAuthority } from "../../../lib/pki/authority.ts";

const folder = mkdtempSync(join(tmpdir(), "tidegate-pki-"));
afterAll(() => rmSync(folder, { recursive: true }));
const openssl = (line) => execFileSync("openssl", line.split(" "), { cwd: folder, encoding: "utf8", stdio: "pipe" });

const STRICT = ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign", "subjectKeyIdentifier=hash"];
const P256 = "ec -pkeyopt ec_paramgen_curve:P-256";

function foreignAuthority(key, extensions) {
  writeFileSync(join(folder, "ca.cnf"), `[req]\ndistinguished_name=dn\n[dn]\n[ca]\n${extensions.join("\n")}\n`);
  openssl(`req -x509 -config ca.cnf -extensions ca -newkey ${key} -nodes -subj /CN=Own -keyout own.key -out own.pem`);
  const read = (name) => readFileSync(join(folder, name), "utf8");
  return { certificate: read("own.pem"), key: read("own.key") };
}

async function verifyStrictly(pem, host, flag = "-verify_hostname") {
  writeFileSync(join(folder, "ca.pem"), pem.certificate);
  writeFileSync(join(folder, "leaf.pem"), (await issueLeaf(await loadAuthority(pem), [host])).cert);
  return openssl(`verify -x509_strict -purpose sslserver ${flag} ${host} -CAfile ca.pem leaf.pem`);
}

test.each([
  ["api.shop.test", "-verify_hostname"],
  [`${"a".repeat(63)}.long.test`, "-verify_hostname"],
  ["127.0.0.1", "-verify_ip"],
  ["::1", "-verify_ip"],
])("a leaf for %s passes the strict checks of Python 3.13", async (host, flag) => {
  expect(await verifyStrictly(await createAuthority(), host, flag)).toBe("leaf.pem: OK\n");
  const keyId = (file, name) => openssl(`x509 -in ${file} -noout -ext ${name}`).split("\n")[1].trim();
  expect(keyId("leaf.pem", "authorityKeyIdentifier")).toBe(keyId("ca.pem", "subjectKeyIdentifier"));
  expect(openssl("x509 -in ca.pem -noout -ext basicConstraints")).toMatch(/critical\s+CA:TRUE, pathlen:0/);
});

test.each(["rsa:2048", P256, "ec -pkeyopt ec_paramgen_curve:P-384"])("a CA made with %s signs", async (key) => {
  expect(await verifyStrictly(foreignAuthority(key, STRICT), "a.test")).toBe("leaf.pem: OK\n");
});

test.each([
  [P256, STRICT.with(0, "basicConstraints=CA:TRUE"), "must be critical"],
  [P256, STRICT.with(1, ""), "keyUsage"],
  [P256, STRICT.with(2, "subjectKeyIdentifier=none"), "subjectKeyIdentifier"],
  ["ed25519", STRICT, "must be RSA"],
  ["rsa:1024", STRICT, "2048 bits or more"],
  [P256, [...STRICT, "extendedKeyUsage=clientAuth"], "lacks serverAuth"],
])("a CA made with %s and %j is refused", async (key, extensions, message) => {
  await expect(loadAuthority(foreignAuthority(key, extensions))).rejects.toThrow(message);
});
