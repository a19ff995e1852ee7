// Single sign-on against a provider that holds its client to one method of authentication.
import { exportJWK, generateKeyPair, jwtVerify, SignJWT } from "jose";
import { expect, test } from "vitest";
import { OidcProvider } from "../../../lib/sign-in/oidc.ts";
import { basic } from "../../support/client.ts";
import { startOrigin } from "../../support/origin.ts";

const SECRET = "0123456789abcdef0123456789abcdef";
const ALL = ["client_secret_basic", "client_secret_post", "client_secret_jwt"];
const { privateKey, publicKey } = await generateKeyPair("RS256");

async function methodOf({ headers, body }) {
  const form = new URLSearchParams(`${body}`);
  if (headers.authorization === basic("tidegate", SECRET)) return "client_secret_basic";
  if (form.get("client_secret") === SECRET) return "client_secret_post";
  await jwtVerify(form.get("client_assertion"), Buffer.from(SECRET));
  return "client_secret_jwt";
}

async function signIn(listed, registered, status = 401) {
  const tried = [];
  async function answer(seen) {
    if (seen.url === "/keys") return [200, { keys: [await exportJWK(publicKey)] }];
    const endpoints = { authorization_endpoint: issuer, token_endpoint: `${issuer}/token`, jwks_uri: `${issuer}/keys` };
    if (seen.url !== "/token") return [200, { issuer, ...endpoints, token_endpoint_auth_methods_supported: listed }];
    tried.push(await methodOf(seen));
    if (tried.at(-1) !== registered) return [status, { error: "invalid_client" }];
    const claims = new SignJWT({ iss: issuer, aud: "tidegate", sub: "ada", nonce: attempt.nonce });
    const id_token = await claims
      .setProtectedHeader({ alg: "RS256" })
      .setIssuedAt()
      .setExpirationTime("1h")
      .sign(privateKey);
    return [200, { access_token: "a", token_type: "Bearer", id_token }];
  }
  const { port } = await startOrigin(
    async (seen, response) => {
      const [code, body] = await answer(seen);
      response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(body));
    },
    { protocol: "http" },
  );
  const issuer = `http://127.0.0.1:${port}`;
  const options = { issuer, clientId: "tidegate", clientSecret: SECRET, scopes: "openid" };
  const provider = new OidcProvider({ ...options, userClaim: "sub", groupsClaim: "groups" }, `${issuer}/back`);
  const { attempt } = await provider.begin();
  const { name } = await provider.finish(attempt, new URLSearchParams({ code: "c", state: attempt.state }));
  return { name, tried };
}

test.each([
  [undefined, "client_secret_basic", 401, 1],
  [["client_secret_jwt"], "client_secret_jwt", 401, 1],
  [ALL, "client_secret_post", 401, 1],
  [ALL, "client_secret_basic", 401, 2],
  [ALL, "client_secret_jwt", 400, 3],
])("of %j, the registered %s is found", async (listed, registered, status, tries) => {
  const { name, tried } = await signIn(listed, registered, status);
  expect([name, tried.length]).toEqual(["ada", tries]);
});

test("a provider that takes no secret is not sent one", async () => {
  await expect(signIn(["private_key_jwt"], "client_secret_basic")).rejects.toThrow("takes no client secret");
});
