// A stand-in OAuth provider that keeps its own books: codes work once, and so do refresh tokens.
import { createHash, randomBytes } from "node:crypto";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";

export const HOSTS = [
  ...["api.shop.test", "auth.shop.test", "mcp.crm.test", "auth.crm.test", "other.test", "console.test"],
  ...["slack.com", "github.com", "api.github.com", "api.linear.app", "oauth2.googleapis.com", "gmail.googleapis.com"],
  ...["www.googleapis.com", "api.hubapi.com", "api.notion.com", "acme.zendesk.com"],
];
export const leaf = await issueLeaf(originAuthority, [...HOSTS, "127.0.0.1"]);

export const json = (response, body, status = 200, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));

export const okWith = (body) => (response) => json(response, body);

function parametersOf({ headers, body }) {
  if (body.length === 0) return {};
  return headers["content-type"]?.includes("json")
    ? JSON.parse(body)
    : Object.fromEntries(new URLSearchParams(`${body}`));
}

/**
 * It is every host at once. Any path that is neither in `routes` nor a token request is the API, which echoes
 * Authorization. `shape` and `refuse` write a token answer and a refusal in a provider's own way.
 */
export async function startProvider(settings = {}) {
  const provider = {
    routes: {},
    expiresIn: 3600,
    shape: (tokens) => tokens,
    refuse: (response) => json(response, { error: "invalid_grant" }, 400),
    /** Awaited before a token request is answered. If it resolves to true, it has answered. */
    before: async () => false,
    ...settings,
    issued: [],
    tokenCalls: [],
    apiCalls: [],
    codes: new Map(),
    refreshTokens: new Set(),
  };
  const secret = (prefix) => provider.issued[provider.issued.push(`${prefix}_${randomBytes(16).toString("hex")}`) - 1];

  function isGood({ grant_type, code, code_verifier, redirect_uri, refresh_token }) {
    if (grant_type === "refresh_token") return provider.refreshTokens.delete(refresh_token);
    if (grant_type !== "authorization_code") return true;
    const asked = provider.codes.get(code);
    const challenge = code_verifier && createHash("sha256").update(code_verifier).digest("base64url");
    return provider.codes.delete(code) && asked.redirect_uri === redirect_uri && asked.code_challenge === challenge;
  }

  async function answer(seen, response) {
    const route = provider.routes[`${seen.headers.host ?? seen.headers[":authority"]}${seen.url}`];
    if (route) return route(response, seen);
    if (seen.url.includes("/.well-known/")) return json(response, {}, 404);
    const parameters = parametersOf(seen);
    if (!parameters.grant_type) {
      provider.apiCalls.push(seen);
      return json(response, { authorization: seen.headers.authorization ?? null });
    }
    provider.tokenCalls.push({ url: `https://${seen.headers.host}${seen.url}`, headers: seen.headers, parameters });
    if (await provider.before(response, parameters)) return;
    if (!isGood(parameters)) return provider.refuse(response);
    const tokens = { access_token: secret("at"), refresh_token: secret("rt"), token_type: "Bearer" };
    provider.refreshTokens.add(tokens.refresh_token);
    provider.latest = tokens;
    json(response, provider.shape({ ...tokens, expires_in: provider.expiresIn }, parameters));
  }

  const origin = await startOrigin(answer, leaf);
  return Object.assign(provider, {
    origin,
    port: origin.port,
    /** What the user's browser would come back with. */
    consent(authorizeUrl) {
      const asked = Object.fromEntries(new URL(authorizeUrl).searchParams);
      const code = secret("code");
      provider.codes.set(code, asked);
      return { code, state: asked.state };
    },
    refreshes: () => provider.tokenCalls.filter(({ parameters }) => parameters.grant_type === "refresh_token"),
    lastAuthorization: () => provider.apiCalls.at(-1).headers.authorization,
  });
}

/** Makes the provider's next token answer wait. */
export function holdAnswer(provider) {
  let release = (_) => {};
  const released = new Promise((resolve) => (release = resolve));
  const reached = new Promise((resolve) => {
    provider.before = () => {
      resolve();
      return released;
    };
  });
  return { reached, release: () => release(false) };
}
