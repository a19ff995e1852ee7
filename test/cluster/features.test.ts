// Features that other suites test in depth, once each through the chart's own pods, rights and network.
import { randomBytes } from "node:crypto";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { secretValues } from "../../lib/kube/objects.ts";
import { createAuthority } from "../../lib/pki/authority.ts";
import { apiAs, apiFetch, publicCa, tokenOf } from "./support/api.ts";
import { install, ORIGIN_CA } from "./support/chart.ts";
import { apply, get, helm, kubectl, patch, resource, run, settled, waitReady } from "./support/kubectl.ts";
import { useOrigin } from "./support/origin.ts";
import { ada, SANDBOX, startPod } from "./support/sandbox.ts";

const ISSUER = "https://www.plain.test";
const TOKEN = { access_token: "adas-access-token", token_type: "Bearer" };
const answers = { "/token": TOKEN };
const origin = await useOrigin(answers);
const ORDER = "https://api.shop.test/v1/orders/1";
const secret = (namespace, name, stringData, labels = {}) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { namespace, name, labels },
  stringData,
});

beforeAll(async () => {
  await kubectl("-n team-a create serviceaccount portal");
  await kubectl(
    "-n team-a create rolebinding portal --clusterrole tidegate-user-manager --serviceaccount team-a:portal",
  );
});
afterAll(() => kubectl("-n team-a delete sa/portal rolebinding/portal"));

test("a user connects by OAuth, and the token outlasts the key that it was stored under", async () => {
  const client = { client_id: "tidegate", client_secret: "client-secret" };
  const endpoints = { authorizeUrl: "https://www.plain.test/authorize", tokenUrl: "https://www.plain.test/token" };
  await apply(
    secret("team-a", "client", client, { "tidegate.dev/credential": "true" }),
    resource("ExternalApp", "team-a", "repos", {
      urls: ["https://git.code.test/*"],
      oauth: { clientSecretRef: { name: "client" }, ...endpoints },
      actions: [{ id: "read", default: "ALWAYS", match: [{ methods: ["GET"], path: "/{path...}" }] }],
    }),
  );
  onTestFinished(() => kubectl("-n team-a delete xapp/repos secret/client"));
  await waitReady("-n team-a xapp/repos");
  const api = await apiAs(await tokenOf("team-a", "portal"));
  const user = "/team-a/users/ada@example.com";
  let begun = { body: { authorizeUrl: "" } };
  await expect
    .poll(async () => (begun = await api.call(`${user}/connect/ExternalApp/repos`, {})))
    .toMatchObject({ status: 200 });
  const state = new URL(begun.body.authorizeUrl).searchParams.get("state");
  expect((await api.call(`${user}/connect/callback`, { state, code: "yes" })).status).toBeOneOf([200, 202]);
  expect(origin.requests).toMatchObject([{ url: "/token", body: expect.stringContaining("code=yes") }]);

  const { key: old } = secretValues(await get("-n tidegate secret tidegate-key"));
  const key = randomBytes(32).toString("base64");
  const log = () => kubectl("-n tidegate logs -l app.kubernetes.io/name=tidegate --tail=-1");
  const rotations = async () => (await log()).split('"key_rotated"').length;
  const before = await rotations();
  await patch("-n tidegate secret tidegate-key", { stringData: { key: `${key},${old}` } });
  await expect.poll(rotations, { timeout: 120_000 }).toBeGreaterThan(before);
  await patch("-n tidegate secret tidegate-key", { stringData: { key } });
  const sent = () => ada.curl("https://git.code.test/r").then(() => origin.requests.at(-1).authorization);
  await expect.poll(sent).toBe("Bearer adas-access-token");
});

test("a channel hears of an approval and of its decision", async () => {
  const channel = { url: "https://www.plain.test/hook", secret: `whsec_${randomBytes(32).toString("base64")}` };
  await apply(secret("team-a", "hook", channel, { "tidegate.dev/notify": "webhook" }));
  onTestFinished(() => kubectl("-n team-a delete secret hook"));
  const api = await apiAs(await tokenOf("team-a"));
  const refund = ada.curl(`${ORDER}/refund`, "--json", '{"notified":1}');
  const { id } = await api.pending("team-a");
  const heard = () =>
    origin.requests.flatMap(({ url, body }) => (url === "/hook" && body.includes(id) ? JSON.parse(body).type : []));
  await expect.poll(heard).toContain("approval.requested");
  await api.decide("team-a", id, "REJECTED");
  expect((await refund).error).toBe("user_rejected");
  await expect.poll(heard).toContain("approval.decided");
});

/** Signs in as the console's script does, with the origin as the provider. Resolves to what the API says of the person. */
async function signIn(email: string) {
  const { publicKey, privateKey } = await generateKeyPair("RS256");
  const endpoints = { authorization_endpoint: `${ISSUER}/authorize`, token_endpoint: `${ISSUER}/id-token` };
  answers["/.well-known/openid-configuration"] = { issuer: ISSUER, jwks_uri: `${ISSUER}/keys`, ...endpoints };
  answers["/keys"] = { keys: [await exportJWK(publicKey)] };
  const send = await apiFetch();
  const cookieOf = ({ headers }) =>
    headers
      .getSetCookie()
      .map((line) => line.split(";")[0])
      .join("; ");
  const begun = await send("/auth/oidc", {}, {});
  const { state, nonce } = Object.fromEntries(new URL((await begun.json()).url).searchParams);
  const claims = { iss: ISSUER, aud: "tidegate", sub: email, email, email_verified: true, nonce };
  const jwt = new SignJWT(claims).setProtectedHeader({ alg: "RS256" }).setIssuedAt().setExpirationTime("5m");
  answers["/id-token"] = { ...TOKEN, id_token: await jwt.sign(privateKey) };
  const done = await send("/auth/oidc/callback", { cookie: cookieOf(begun) }, { query: `code=yes&state=${state}` });
  return (await send("/v1/me", { cookie: cookieOf(done), "x-tidegate-csrf": (await done.json()).csrfToken })).json();
}

test("an upgrade brings your own CA, seeded apps and single sign-on, and helm rollback goes back", async () => {
  const own = await createAuthority();
  await apply(secret("tidegate", "own-ca", { "tls.crt": own.certificate, "tls.key": own.key }));
  onTestFinished(async () => {
    await run("node", "dist/cli/main.js ca rotate --revoke --cluster".split(" "));
    await expect.poll(async () => (await publicCa()).match(/BEGIN/g)).toHaveLength(1);
    await Promise.all([kubectl("delete pods -A -l tidegate.dev/mode"), kubectl("-n tidegate delete secret own-ca")]);
    await kubectl("delete externalapps -A --field-selector metadata.name=github");
    await kubectl("apply -f examples/cluster");
    await waitReady("pods -A --field-selector metadata.name=agent");
  });
  await install(
    "--set=ca.secretName=own-ca,seedApps={github}",
    `--set=console.url=https://console.test,console.oidc.issuer=${ISSUER},console.oidc.clientId=tidegate`,
    `--set-file=connectionsCA=${ORIGIN_CA}`,
  );
  await settled();
  await expect.poll(publicCa).toContain(own.certificate);
  await expect.poll(() => get("-n team-b externalapp github")).toMatchObject({ spec: { enabled: false } });
  const young = await startPod({ name: "under-own-ca", labels: SANDBOX });
  await young.exec("sh", "-c", 'echo "$0" >/tmp/own.crt', own.certificate);
  expect((await young.curl(ORDER, "--cacert", "/tmp/own.crt")).status).toBe(200);
  await kubectl("-n team-b create rolebinding cy --clusterrole tidegate-approver --user cy@example.com");
  onTestFinished(() => kubectl("-n team-b delete rolebinding cy"));
  expect(await signIn("cy@example.com")).toMatchObject({
    via: "oidc",
    namespaces: [{ name: "team-b", permissions: expect.arrayContaining(["create approvals/decision"]) }],
  });

  const generation = async () => (await get("-n team-a configmap tidegate-ca")).data.generation;
  const before = await generation();
  await helm("rollback tidegate -n tidegate --wait --timeout=300s");
  await settled();
  await expect.poll(generation).not.toBe(before);
  expect([(await young.curl(ORDER)).status, (await ada.curl(ORDER)).status]).toEqual([200, 200]);
}, 420_000);
