// What real verifiers make of the trust files, and of the chains that rotation and a user's CA produce.
import { execFile, execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { broughtIn } from "../../../lib/kube/key-secrets.ts";
import { trustOf } from "../../../lib/pki/bundle.ts";
import { certificatesIn } from "../../../lib/pki/pem.ts";
import { Roots } from "../../../lib/pki/roots.ts";
import { folderWith } from "../../support/cli.ts";
import { serve } from "../../support/origin.ts";

const run = (cwd, program, ...args) => promisify(execFile)(program, args, { cwd, env: { PATH: process.env.PATH } });
const later = new Date(Date.now() + 60_000);

const JAVA = `class Get { public static void main(String[] urls) throws Exception {
  for (String url : urls) try { new java.net.URL(url).openStream().close(); System.out.println("ok"); }
    catch (javax.net.ssl.SSLException refusal) { System.out.println("refused"); }
} }`;
const PYTHON = `import ssl, sys, urllib.request
context = ssl.create_default_context(cafile="bundle")
context.verify_flags |= ssl.VERIFY_X509_STRICT
for url in sys.argv[1:]:
    try: urllib.request.urlopen(url, context=context); print("ok")
    except urllib.error.URLError: print("refused")`;

/** What Java and a strict Python, with the files that `trusted` published, say to a leaf from each of `signers`. */
async function verdicts(trusted, signers) {
  const urls = [];
  for (const signer of signers) {
    const { port } = await serve(createServer(await signer.issue(["127.0.0.1"]), (_, response) => response.end()));
    urls.push(`https://127.0.0.1:${port}/`);
  }
  const cwd = folderWith({ ...trustOf(trusted, []), "Get.java": JAVA });
  const [java, python] = await Promise.all([
    run(cwd, "java", "-Djavax.net.ssl.trustStore=trustStore", "Get.java", ...urls),
    run(cwd, "python3", "-c", PYTHON, ...urls),
  ]);
  expect(python.stdout).toBe(java.stdout);
  return java.stdout.trim().split("\n");
}

/** A CA from openssl, as cert-manager would store it. */
function issued(name, issuer?) {
  const cwd = folderWith({ "up.crt": issuer?.["tls.crt"] ?? "", "up.key": issuer?.["tls.key"] ?? "" });
  const line = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout key -out crt`;
  const more = `-addext keyUsage=critical,keyCertSign${issuer ? " -CA up.crt -CAkey up.key" : ""}`;
  execFileSync("openssl", `${line} ${more}`.split(" "), { cwd, stdio: "pipe" });
  const [crt, key] = ["crt", "key"].map((file) => readFileSync(join(cwd, file), "utf8"));
  return { "tls.crt": crt, "tls.key": key, "ca.crt": issuer?.["ca.crt"] ?? crt };
}

test("keytool and openssl find the whole bundle in the PKCS#12 file", async () => {
  const trust = trustOf(await Roots.create(), []);
  const cwd = folderWith(trust);
  const prints = (text) =>
    certificatesIn(text)
      .map(({ fingerprint256 }) => fingerprint256)
      .sort();
  const openssl = await run(cwd, "openssl", "pkcs12", "-in", "trustStore", "-nokeys", "-nomacver", "-passin", "pass:");
  const keytool = await run(cwd, "keytool", "-list", "-rfc", "-keystore", "trustStore", "-storepass", "changeit");
  expect(prints(openssl.stdout)).toEqual(prints(trust.bundle));
  expect(prints(keytool.stdout)).toEqual(prints(trust.bundle));
});

test("clients from before and after a rotation to RSA-4096 accept the gate while their root is published", async () => {
  const first = await Roots.create();
  const both = await first.rotate({ keyType: "rsa-4096" });
  const second = await both.retire(() => false, later);
  expect(certificatesIn(second.pem)[0].publicKey.asymmetricKeyDetails.modulusLength).toBe(4096);
  expect(await verdicts(first, [both, second])).toEqual(["ok", "refused"]);
  expect(await verdicts(both, [both, second])).toEqual(["ok", "ok"]);
});

test("a user's intermediate works under its root, and so does a root that is renewed under the same name", async () => {
  const root = issued("Company");
  const intermediate = issued("Gate", root);
  await expect(broughtIn({ ...intermediate, "ca.crt": "" })).rejects.toThrow("does not end in a root");
  const under = await Roots.create({ brought: await broughtIn(intermediate) });
  expect(under.pem).toBe(root["tls.crt"]);

  const first = await Roots.create({ brought: await broughtIn(root) });
  const both = await first.rotate({ brought: await broughtIn(issued("Company")) });
  const second = await both.retire(() => false, later);
  expect(await verdicts(first, [under, both, second])).toEqual(["ok", "ok", "refused"]);
  expect(await verdicts(both, [both, second])).toEqual(["ok", "ok"]);
});
