// Who may name a caller to the aggregated API.
import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { once } from "node:events";
import { Agent, get } from "node:https";
import { text } from "node:stream/consumers";
import { connect } from "node:tls";
import { PemConverter, X509Certificate, X509CertificateGenerator } from "@peculiar/x509";
import { expect, onTestFinished, test } from "vitest";
import { proxyPath } from "../../../lib/kube/api-service.ts";
import { watchRolePods } from "../../../lib/kube/replica-pods.ts";
import { createAuthority } from "../../../lib/pki/authority.ts";
import { FRONT_PROXY_CONFIG } from "../../../operator/api/front-proxy.ts";
import { vouched } from "../../../operator/api/vouched.ts";
import { startWebhook } from "../../../operator/webhook/server.ts";
import { startFakeApi } from "../kube/fake-api.ts";

const [ca, otherCa] = await Promise.all([createAuthority(), createAuthority()]);

async function client(pem, name: string) {
  const algorithm = { name: "ECDSA", namedCurve: "P-256" };
  const issuer = new X509Certificate(pem.certificate).subjectName;
  const signingKey = await webcrypto.subtle.importKey("pkcs8", PemConverter.decodeFirst(pem.key), algorithm, false, [
    "sign",
  ]);
  const keys = await webcrypto.subtle.generateKey(algorithm, true, ["sign"]);
  const cert = await X509CertificateGenerator.create({ subject: `CN=${name}`, issuer, signingKey, ...keys });
  return { cert: cert.toString("pem"), key: KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }) };
}

async function start() {
  const api = await startFakeApi();
  api.put("validatingwebhookconfigurations", { metadata: { name: "tidegate" }, webhooks: [] });
  const data = {
    "requestheader-client-ca-file": ca.certificate,
    "requestheader-allowed-names": '["front"]',
    "requestheader-username-headers": '["X-Remote-User"]',
  };
  api.put("configmaps", { metadata: FRONT_PROXY_CONFIG, data });
  const kube = api.kube();
  const { port, close } = await startWebhook(
    kube,
    { host: "127.0.0.1", port: 0 },
    { client: kube.client, namespace: "gate" },
    {
      pods: watchRolePods(kube, "gate"),
      authenticate: async (user) => JSON.parse(user).username,
      api: async (request, response) => response.end(await vouched.get(request).caller()),
    },
  );
  onTestFinished(close);
  const at = { host: "127.0.0.1", port, rejectUnauthorized: false };
  async function call(agent: Agent) {
    const request = { ...at, agent, path: `${proxyPath("a")}?path=/v1/me`, headers: { "x-remote-user": "ada" } };
    const [response] = await once(get(request), "response");
    return `${response.statusCode} ${await text(response)}`;
  }
  const front = new Agent(await client(ca, "front"));
  await expect.poll(() => call(front)).toBe("200 ada");
  return { at, call };
}

test("no other certificate names a caller, also not in a resumed session", async () => {
  const { call } = await start();
  for (const pair of [{}, await client(ca, "a-node"), await client(otherCa, "front")]) {
    const agent = new Agent(pair);
    for (const _ of ["new", "resumed"]) expect(await call(agent)).toMatch(/^401 /);
  }
});

test("one that the CA has signed cannot be exchanged for another in a second handshake", async () => {
  const { at } = await start();
  const socket = connect({ ...at, ...(await client(ca, "a-node")), maxVersion: "TLSv1.2" });
  onTestFinished(() => socket.destroy());
  await once(socket, "secureConnect");
  const again = new Promise((resolve) => socket.resume().on("error", resolve).renegotiate({}, resolve));
  expect(String(await again)).toContain("no renegotiation");
});
