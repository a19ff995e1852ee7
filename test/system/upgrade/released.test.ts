// The released version, built from the history, stores one of everything through its own interfaces. This one opens it.
import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { sourced, through } from "../../local/local/shop.ts";
import { startProvider } from "../../local/oauth/provider.ts";
import { ADA, app, ORDER, oauthShop, SHOP } from "../../local/oauth/world.ts";
import { AWS_KEYS } from "../../support/aws.ts";
import { ROOT, startUp, tidegate } from "../../support/cli.ts";
import { compile, resource, secret } from "../../support/gate.ts";
import { gateFiles } from "../oauth/up.ts";
import { databases } from "./databases.ts";
import { snapshot } from "./rows.ts";

const RELEASED = (await promisify(execFile)(join(ROOT, "hack/build-released"))).stdout.trim();
const binary = join(RELEASED, "dist/cli/main.js");
const create = await databases();

const post = (id) => ({ id, default: "ASK", match: [{ methods: ["POST"], path: `/${id}` }] });
const actions = [...app().spec.actions, ...["refund", "cancel", "ship"].map(post)];
const crm = app({ urls: ["https://mcp.crm.test/*"], actions, perUser: true, auth: { headers: { "X-Key": "{key}" } } });
const egress = resource("EgressPolicy", "default", { namespaceSelector: {}, allow: [{ host: "*" }] });
const RESOURCES = [egress, ...oauthShop({}, { actions }), { ...crm, metadata: { ...crm.metadata, name: "crm" } }];
const HOSTS = ["api.shop.test", "auth.shop.test", "mcp.crm.test", "other.test"];
const LASTING = ["ca.pem", "ca-extra.pem", "encryption-key", "proxy-password", "token"];
/** They tell of a process, and not of what a user has stored. */
const OF_A_PROCESS = ["replicas", "key_holders", "revision", "schema_state"];
/** Without the marks of background work, which a process takes up as it starts. */
const likeBefore = ({ tallied: _, notified: __, ...row }) => expect.objectContaining(row);

const WAYS = [
  { way: "a state folder", address: "127.0.9.1" },
  { way: "PostgreSQL", address: "127.0.9.2", database: true },
];

test.for(WAYS)(
  "what the release has stored in $way opens whole",
  { timeout: 300_000 },
  async ({ address, database }) => {
    const provider = await startProvider();
    const { args, state } = gateFiles(RESOURCES, Object.fromEntries(HOSTS.map((host) => [host, provider])));
    const { url, db } = database ? await create() : {};
    // The same addresses both times, so that a shell and a browser from before the upgrade go on as they are.
    args.push(
      "--listen",
      `${address}:18080`,
      "--api-listen",
      `${address}:18090`,
      ...(url ? ["--database-url", url] : []),
    );
    await tidegate(["ca", "rotate", "--state", state], { binary });
    const old = await startUp(args, { binary });

    const authorization = `Bearer ${readFileSync(old.ready.tokenFile, "utf8").trim()}`;
    function call(method, path, body, headers = { authorization }) {
      const typed = body && { "content-type": "application/json" };
      return fetch(old.ready.api + path, { method, headers: { ...headers, ...typed }, body: JSON.stringify(body) });
    }
    async function api(method, path, body) {
      const response = await call(method, `/v1/namespaces/team-a/${path}`, body);
      const text = await response.text();
      expect(response.ok, `${method} ${path}: ${text}`).toBe(true);
      return response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
    }
    const { HTTPS_PROXY, SSL_CERT_FILE } = sourced(state);
    function send(url, { tag, ...options } = {}) {
      const proxy = Object.assign(new URL(HTTPS_PROXY), tag && { username: tag }).href;
      return through({ proxy, caFile: SSL_CERT_FILE }, url, options);
    }
    const LONG = { method: "POST", headers: { "content-type": "text/plain" }, body: "a long note. ".repeat(5000) };
    async function ask(action, route, body) {
      const reply = send(`https://api.shop.test/${action}`, { ...LONG, tag: "work" });
      const pending = async () => (await api("GET", "approvals?state=pending")).items;
      await expect.poll(pending).toHaveLength(1);
      const [{ id }] = await pending();
      await api("POST", `approvals/${id}/${route}`, body);
      return (await reply).status;
    }
    const linkOf = async () => new URL((await api("POST", `users/${ADA}/links`, {})).url).hash.replace(/^#(\w+=)?/, "");
    const signIn = (link) => call("POST", "/auth/link", { link }, {});

    const { authorizeUrl } = await api("POST", `users/${ADA}/connect/${SHOP}`, {});
    await api("POST", `users/${ADA}/connect/callback`, provider.consent(authorizeUrl));
    const unfinished = await api("POST", `users/${ADA}/connect/${SHOP}`, {});
    await api("PUT", `users/${ADA}/credentials/ExternalApp/crm`, { fields: { key: "key-of-ada" } });
    await api("PUT", "sandboxes/local/inject", {
      ci: { value: "token-of-ci", hosts: ["other.test"], header: "X-Key" },
    });
    await api("PUT", "sessions/work", { user: ADA });
    await api("PUT", "sessions/night", { user: ADA, preApproved: [{ kind: "ExternalApp", name: "shop" }] });
    expect(await ask("refund", "session-grant", {})).toBe(200);
    expect(await ask("cancel", "decision", { decision: "REJECTED" })).toBe(403);
    expect(await ask("ship", "decision", { decision: "APPROVED" })).toBe(200);
    const signedIn = await signIn(await linkOf());
    const [cookie] = signedIn.headers.get("set-cookie").split(";");
    const browser = { cookie, "x-tidegate-csrf": (await signedIn.json()).csrfToken };
    const unusedLink = await linkOf();

    async function credentialsSent() {
      for (const url of [ORDER, "https://mcp.crm.test/people", "https://other.test/"]) await send(url);
      return provider.apiCalls.slice(-3).map(({ headers }) => headers["x-key"] ?? headers.authorization);
    }
    const credentials = [`Bearer ${provider.latest.access_token}`, "key-of-ada", "token-of-ci"];
    expect(await credentialsSent()).toEqual(credentials);
    await expect.poll(async () => (await api("GET", "audit")).items).toHaveLength(6);
    await expect.poll(async () => (await api("GET", "usage")).items).toHaveLength(3);

    async function stored() {
      const { items } = await api("GET", "approvals");
      const paths = ["approvals", "grants", "audit", "usage", "sandboxes/local/inject", `users/${ADA}/apps`];
      const answers = [...paths, ...items.map(({ id }) => `approvals/${id}`)].map(async (path) => [
        path,
        await api("GET", path),
      ]);
      const files = LASTING.map((name) => [name, readFileSync(join(state, name), "utf8")]);
      return Object.fromEntries([...(await Promise.all(answers)), ...files]);
    }
    const before = await stored();
    expect(before.grants.items).toHaveLength(1);
    expect((await old.stop()).status).toBe(0);
    const rows = Object.entries(db ? await snapshot(db) : {}).filter(([table]) => !OF_A_PROCESS.includes(table));

    const upgraded = await startUp(args);
    const after = db && (await snapshot(db));
    for (const [table, kept] of rows) expect(after[table], table).toEqual(expect.arrayContaining(kept.map(likeBefore)));
    expect(await stored()).toMatchObject(before);
    expect(await credentialsSent()).toEqual(credentials);
    // Neither the grant nor the pre-approval asks again.
    expect((await send("https://api.shop.test/refund", { ...LONG, tag: "work" })).status).toBe(200);
    expect((await send("https://api.shop.test/ship", { ...LONG, tag: "night" })).status).toBe(200);
    expect(await (await call("GET", "/v1/me", undefined, browser)).json()).toMatchObject({ name: ADA });
    expect((await signIn(unusedLink)).status).toBe(200);
    await api("POST", `users/${ADA}/connect/callback`, provider.consent(unfinished.authorizeUrl));
    expect(await credentialsSent()).toEqual([`Bearer ${provider.latest.access_token}`, ...credentials.slice(1)]);
    expect((await upgraded.stop()).status).toBe(0);
  },
);

test.each([
  ["ec2.eu-west-1.amazonaws.com", "application/x-www-form-urlencoded", "Action=DescribeInstances"],
  ["ecs.eu-west-1.amazonaws.com", "application/x-amz-json-1.1", "{}"],
])("during an upgrade, the release's replicas still allow a call to %s", async (host, type, body) => {
  const { judge } = await import(join(RELEASED, "dist/lib/policy/judge.js"));
  const { openRulebook } = await import(join(RELEASED, "dist/lib/policy/rulebook.js"));
  const [config] = compile([
    secret("aws", AWS_KEYS),
    resource("ExternalApp", "aws", {
      urls: [`https://${host}/*`],
      credentials: { secretRef: { name: "aws" } },
      auth: { aws: {} },
    }),
    resource("GatedActionPolicy", "aws", {
      targetRef: { kind: "ExternalApp", name: "aws" },
      rules: [{ action: "unspecified", policy: "ALWAYS" }],
    }),
  ]).namespaces;
  const origin = { scheme: "https", host, port: 443 };
  const request = { origin, method: "POST", target: "/", headers: [["Content-Type", type]], hasBody: true };
  const input = { request, subject: { labels: {} }, body: Buffer.from(body), bare: true };
  expect([config.needsVersion, judge(openRulebook(config), input).policy]).toEqual([undefined, "ALWAYS"]);
});

const EXAMPLES = join(RELEASED, "examples");

test.each(["cluster", "coding-agent", "local", "support-agent"])(
  "the release's example %s passes check",
  async (name) => {
    const files = readdirSync(join(EXAMPLES, name)).filter((file) => file !== "tests.yaml");
    const tests = name.endsWith("-agent") ? ["--tests", "tests.yaml"] : [];
    const words = ["check", ...files.flatMap((file) => ["-f", file]), ...tests];
    const { status, stdout, stderr } = await tidegate(words, { cwd: join(EXAMPLES, name) });
    expect(status, stdout + stderr).toBe(0);
  },
);
