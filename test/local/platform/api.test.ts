// What a tenant can read of the platform's resources, and do with them, through the API.
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { manifestsOf } from "../../../cli/suggest/manifests.ts";
import { addTallies, REACHED, TallySheet } from "../../../lib/history/tallies.ts";
import { egress, floor, policy, resource, secret, sharedShop, TOKEN } from "../../support/gate.ts";
import { byOidc, call, useLink } from "../api/people.ts";
import { ADA, CLIENT, ORDER, oauthShop, startWorld } from "../oauth/world.ts";

const SHARED = "ClusterExternalApp/shop";

test("the effective policy has the floor and the shared app, and nothing of its Secret", async () => {
  const [key, app] = sharedShop({ credentials: { secretRef: { name: "vault-copy" } } });
  key.metadata.name = "vault-copy";
  const lenient = policy([{ action: "*", policy: "ALWAYS" }], { targetRef: { kind: app.kind, name: "shop" } });
  const w = await startWorld([key, app, lenient, floor([{ action: "files", policy: "DENY" }], { sharedApp: "shop" })]);
  const [shared, platform] = (await w.api("GET", "targets")).body.items;
  expect(shared.actions.map(({ id, outcomes }) => `${id} ${outcomes}`)).toEqual([
    ...["orders.read ALWAYS", "orders.refund ASK", "orders.delete DENY", "files DENY", "unspecified ASK"],
  ]);
  expect(shared.actions[3].wider).toMatchObject([{ target: { kind: "ClusterActionPolicy", name: "floor" } }]);
  expect(platform).toMatchObject({ kind: "ClusterActionPolicy", actions: [{ id: "files", outcomes: ["DENY"] }] });

  expect(await w.view()).toMatchObject({ kind: app.kind, credential: "organization", connect: null });
  expect(await w.put({ token: "mine_0123456789" }, SHARED)).toMatchObject({ body: { error: "not_connectable" } });
  for (const resources of [[key, app], [app]]) {
    w.gate.apply(resources);
    const seen = [await w.api("GET", "targets"), await w.view(), (await w.get(ORDER)).text];
    expect(JSON.stringify([seen, (await w.get("http://tidegate.internal/")).text])).not.toMatch(
      new RegExp(`${TOKEN}|vault-copy`),
    );
  }
});

test("users connect a shared app with the platform's OAuth client, on a callback of its own", async () => {
  const { spec } = oauthShop()[1];
  const app = resource("ClusterExternalApp", "shop", { ...spec, namespaceSelector: {} });
  const w = await startWorld([secret("client", CLIENT, "tidegate-system"), app]);
  await w.connect(SHARED);
  expect(w.asked.searchParams.get("redirect_uri")).toBe(`${w.url}/oauth/callback/shared/shop`);
  await expect.poll(async () => (await w.get()).status).toBe(200);
  expect(await w.view(ADA)).toMatchObject({ kind: app.kind, credential: "user" });
  await expect.poll(() => w.gate.records().at(-1).injected).toEqual(["app:shop"]);
});

test("a tenant's link with the name of a floor's approver decides nothing, and that person's own sign-in does", async () => {
  const asks = floor([{ action: "orders.read", policy: "ASK", approvers: { users: ["ciso"] } }], { sharedApp: "shop" });
  const w = await startWorld([...sharedShop(), asks]);
  const reply = w.get();
  await expect.poll(() => w.api("GET", "approvals").then(({ body }) => body.items)).toHaveLength(1);
  const [{ id }] = (await w.api("GET", "approvals")).body.items;
  const decide = (headers) =>
    call(w, headers, "POST", `namespaces/team-a/approvals/${id}/decision`, { decision: "APPROVED" });
  expect((await decide(await useLink((await w.api("POST", "users/ciso/links", {})).body.url))).body).toMatchObject({
    error: "not_approver",
    message: expect.stringContaining("not by a link"),
  });
  expect((await decide(await byOidc(w, "ciso"))).status).toBe(200);
  await reply;
  await expect.poll(() => w.gate.records()).toMatchObject([{ reason: "approved", target: "floor" }]);
});

test("a tenant's auditor is not shown what a suggested EgressPolicy must keep, and gets none that can be applied", async () => {
  const allow = [{ host: "a.test", secret: { header: "X-Key", secretKeyRef: { name: "vault-copy", key: "key" } } }];
  const key = secret("vault-copy", { key: TOKEN }, "tidegate-system");
  const w = await startWorld([key, egress({ deny: ["paste.test"], privateMCP: ["mcp.corp.test"], allow })]);
  const sheet = new TallySheet();
  sheet.row(w.gate.uidOf(), REACHED, "a.test:443", new Date()).allowed++;
  await addTallies(w.store.db, sheet.rows());
  const whole = (await w.api("GET", "suggestions")).body;
  expect(parse(manifestsOf([whole])).spec).toMatchObject({
    deny: ["paste.test"],
    privateMCP: ["mcp.corp.test"],
    allow,
  });

  w.options.rights = async (_, { namespace }) => namespace === "team-a";
  onTestFinished(() => void delete w.options.rights);
  const auditor = await byOidc(w, "auditor");
  const { body, text } = await call(w, auditor, "GET", "namespaces/team-a/suggestions");
  expect(text).not.toMatch(/vault-copy|paste\.test|corp\.test/);
  expect(manifestsOf([body])).toMatch(/Ask the platform team.*host: a\.test/s);
  expect(parse(manifestsOf([body]))).toBeNull();
  w.gate.apply([egress({ allow: [{ host: "*" }] })]);
  const plain = await call(w, auditor, "GET", "namespaces/team-a/suggestions");
  expect(parse(manifestsOf([plain.body])).spec.allow).toEqual([{ host: "a.test", ports: [443] }]);
});
