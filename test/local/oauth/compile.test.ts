import { describe, expect, test } from "vitest";
import { createGuard } from "../../../lib/destination/guard.ts";
import { providerFetch } from "../../../lib/oauth/provider-fetch.ts";
import { compile, egress, resource, secret } from "../../support/gate.ts";

const KEYS = { client_id: "id", client_secret: "very-secret" };
const client = { clientSecretRef: { name: "keys" } };
const flow = { ...client, authorizeUrl: "https://auth.test/a", tokenUrl: "https://auth.test/t" };
const custom = (spec) => ({ urls: ["https://api.test/*"], ...spec });
const managed = (spec) => ({ provider: "github", oauth: { managed: true }, ...spec });
const minted = (mint) => custom({ credentials: { secretRef: { name: "keys" }, mint } });
const platform = ["github", "zendesk"].map((name) =>
  secret(`tidegate-oauth-${name}`, { ...KEYS, subdomain: "acme" }, "tidegate-system"),
);

function said(spec, keys = KEYS) {
  const { diagnostics } = compile([...platform, secret("keys", keys), resource("ExternalApp", "app", spec)]);
  return diagnostics.map(({ field, message }) => `${field}: ${message}`).join("\n");
}

test.each([
  custom({ oauth: flow }),
  custom({ perUser: true, auth: { aws: {} } }),
  managed(),
  managed({ provider: "zendesk", parameters: { subdomain: "acme" } }),
  { provider: "github", urls: ["https://git.test/*"], oauth: flow },
])("this has no problem: %j", (spec) => expect(said(spec)).toBe(""));

test.each([
  [custom({ oauth: client }), "spec.oauth.authorizeUrl: set both"],
  [{ provider: "github", urls: ["https://git.test/*"], oauth: client }, "spec.oauth.authorizeUrl: set both"],
  [custom({ oauth: { ...flow, clientSecretRef: undefined } }), "spec.oauth.clientSecretRef: name a Secret"],
  [custom({ oauth: { ...flow, authorizeUrl: "javascript:alert(1)" } }), "spec.oauth.authorizeUrl: write a whole URL"],
  [
    custom({ oauth: { ...flow, tokenUrl: "https://id:very-secret@auth.test" } }),
    "spec.oauth.tokenUrl: write a whole URL",
  ],
  [custom({ oauth: { ...flow, tokenUrl: "https://{site}.test/t" } }), 'parameters has no "site"'],
  [custom({ oauth: { ...flow, keep: { r: "refresh_token" } } }), "goes only to the token endpoint"],
  [custom({ oauth: flow, auth: { headers: { A: "{token}" } } }), "must use {access_token}"],
  [custom({ oauth: flow, auth: { headers: { A: "{access_token}{refresh_token}" } } }), "OAuth gives {access_token};"],
  [custom({ oauth: flow }), 'has no key "client_id"; did you mean "clientId"', { clientId: "id" }],
  [custom({ perUser: true }), "spec.perUser: nothing says where"],
  [custom({ oauth: { managed: true } }), "only a built-in provider"],
  [managed({ provider: "slack" }), 'no Secret "tidegate-oauth-slack" in Tidegate\'s namespace'],
  [managed({ urls: ["https://evil.test/*"] }), "spec.urls: the platform decides"],
  [managed({ auth: { query: { body: "{access_token}" } } }), "spec.auth: the platform decides"],
  ...["tokenUrl", "revokeUrl", "scopesUrl", "redirectUrl"].map((name) => [
    managed({ oauth: { managed: true, [name]: "https://evil.test/" } }),
    `spec.oauth.${name}: the platform decides`,
  ]),
  [managed({ provider: "zendesk", parameters: { subdomain: "evil" } }), "not for this subdomain"],
  [{ ...minted({ githubApp: {} }), perUser: true }, "keep one"],
  [minted({ githubApp: {} }), 'no key "installation_id"'],
  [minted({ githubApp: {} }), "must be a number", { installation_id: "../1" }],
  [minted({ githubApp: {} }), "RSA key", { installation_id: "1", app_id: "1", private_key: "very-secret" }],
  [minted({ googleServiceAccount: { scopes: ["a"] } }), "is not JSON", { "key.json": "very-secret" }],
  [minted({ googleServiceAccount: {} }), "set scopes"],
  [custom({ credentials: { secretRef: { name: "keys" } }, auth: { aws: {} } }), 'no key "access_key_id"'],
  [custom({ perUser: true, auth: { aws: {}, headers: { Authorization: "{x}" } } }), "set twice"],
])("a fault is named: %j", (spec, message, keys) => {
  expect(said(spec, keys)).toContain(message);
  expect(said(spec, keys)).not.toContain("very-secret");
});

test.each([{}, { githubApp: {}, googleServiceAccount: {} }])("mint names exactly one kind: %j", (mint) => {
  expect(() => said(minted(mint))).toThrow("set one of githubApp");
});

describe("a call to a tenant's URL", () => {
  const DNS = {
    "auth.test": ["93.184.216.34"],
    "mixed.test": ["93.184.216.34", "10.0.0.9"],
    "idp.corp.test": ["10.0.0.9"],
  };

  /** The addresses that would be dialled, or why none is. The dialer only records. */
  async function attempt(url, spec = {}, kind = "ExternalApp") {
    const { cluster, namespaces } = compile([egress({ allow: [{ host: "api.test" }], ...spec })]);
    const guard = createGuard({ cluster, resolve: async (name) => DNS[name], connectTo: [], forbidden: () => [] });
    let dialled: string[] | undefined;
    const record = async ({ addresses }) => {
      dialled = addresses;
      throw new Error("recorded");
    };
    const fetch = providerFetch({ cluster, guard, dialer: { tcp: record, tls: record } }, namespaces[0], {
      kind,
      urls: [],
    });
    const { message } = await fetch(url).catch((error) => error);
    return dialled ?? message;
  }

  test("it goes to the checked addresses", async () => {
    expect(await attempt("https://auth.test/token")).toEqual(DNS["auth.test"]);
  });

  test.each(["127.0.0.1", "0x7f.1", "[::ffff:10.0.0.1]", "169.254.169.254", "mixed.test", "idp.corp.test"])(
    "it never goes to %s",
    async (host) => expect(await attempt(`https://${host}/secret-path`)).toMatch(/^[^/]+may not reach$/),
  );

  test("it is not made in the clear, to a denied host, or by another protocol", async () => {
    expect(await attempt("http://auth.test/token")).toContain("plain HTTP");
    expect(await attempt("https://auth.test/token", { deny: ["auth.test"] })).toContain("no EgressPolicy");
    const invalid = { deny: ["auth.test", "https://not-a-host.test"] };
    expect(await attempt("https://auth.test/token", invalid)).toContain("no EgressPolicy");
    expect(await attempt("file:///etc/passwd")).toContain("no HTTP URL");
  });

  test("only the platform opens an internal address", async () => {
    const [url, internal] = ["https://idp.corp.test/token", [{ host: "idp.corp.test", port: 443 }]];
    expect(await attempt(url, { internal })).toEqual(["10.0.0.9"]);
    expect(await attempt(url, { internal, namespaceSelector: { matchLabels: { team: "other" } } })).toContain(
      "not called",
    );
    const open = { allow: [{ host: "*" }], privateMCP: ["*.corp.test"] };
    expect(await attempt(url, open, "MCPServer")).toEqual(["10.0.0.9"]);
    expect(await attempt(url, open)).toContain("may not reach");
  });
});
