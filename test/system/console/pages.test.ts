// Apps, Policy and Activity in real Chromium, in front of the built binary.
import { expect, test } from "vitest";
import { idMaker } from "../../../lib/audit/rows.ts";
import { sourced, through } from "../../local/local/shop.ts";
import { leaf } from "../../local/oauth/provider.ts";
import { ADA, ORDER, oauthShop } from "../../local/oauth/world.ts";
import { forge, forgePolicy } from "../../support/apps.ts";
import { folderWith } from "../../support/cli.ts";
import { crm, egress, floor, policy, resource, sharedShop, shop } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";
import { freePort } from "../../support/rig/part.ts";
import { useChromium } from "./browser.ts";
import { button, sees, startDesk } from "./desk.ts";
import { CLIENT, startProvider } from "./provider.ts";
import { startStage } from "./stage.ts";

const newPage = useChromium();
const SLOW = { timeout: 300_000 };
const PATIENT = { timeout: 90_000, interval: 250 };

const wiki = (namespace = "team-a") =>
  resource(
    "ExternalApp",
    "wiki",
    { urls: ["https://other.test/*"], perUser: true, auth: { headers: { "X-Key": "{api_key}" } } },
    namespace,
  );
const card = (page, name: string) => page.getByRole("listitem", { name });
const row = (page, text: string | RegExp) => page.locator("tbody tr", { hasText: text }).first();
const words = async (locator) => (await locator.innerText()).replace(/\s+/g, " ");
const says = (locator, text: RegExp) => expect.poll(() => words(locator), PATIENT).toMatch(text);

/** What the chart's bars add up to. */
async function drawn(page) {
  const bars = (await page.locator(".bars > div").evaluateAll((all) => all.map(({ title }) => title))).join();
  const sumOf = (result) => [...bars.matchAll(new RegExp(`(\\d+) ${result}`, "g"))].reduce((sum, [, n]) => sum + +n, 0);
  return ["allowed", "approved", "refused"].map(sumOf);
}

test("Apps acts on the user whom its field shows, and says what has gone wrong with an app", SLOW, async () => {
  const gone = { port: await freePort("127.0.0.1") };
  const stage = await startStage([...oauthShop(), wiki(), ...crm()], { origins: { "mcp.crm.test": gone } });
  const store = (user, app, fields) => stage.asAdmin("PUT", `users/${user}/credentials/ExternalApp/${app}`, { fields });
  const hasKey = async (user) =>
    (await stage.asAdmin("GET", `users/${user}/apps`)).items.find(({ name }) => name === "wiki").connected;
  for (const user of [ADA, "bob"]) await store(user, "wiki", { api_key: "0123456789" });
  const page = await stage.open(await newPage(), `/apps?user=${ADA}`);
  await button(page, `Disconnect ${ADA}`).waitFor();

  // Neither a tap nor a screen reader's click takes the focus from the field.
  await page.getByLabel("User").fill("bob");
  await page.getByRole("button", { name: /^Disconnect/ }).dispatchEvent("click");
  await button(card(page, "wiki"), "Connect for bob").waitFor();
  expect([await hasKey(ADA), await hasKey("bob")]).toEqual([true, false]);

  // By keyboard, the focus stays in the card.
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await page.getByLabel("api_key").waitFor();
  await page.keyboard.type("9876543210\n");
  await sees(page, "Agents act with bob's own account");

  await page.getByLabel("User").fill(ADA);
  await button(page, `Disconnect ${ADA}`).waitFor();
  await store(ADA, "shop", {
    access_token: "at_0123456789",
    refresh_token: "rt_0",
    expires_at: "2020-01-01T00:00:00Z",
  });
  await says(card(page, "shop"), /^shop connected/);
  expect((await stage.agent(ORDER)).error).toBe("credential_error");
  await says(
    card(page, "shop"),
    /disconnected .* answered 400 with invalid_grant. Reconnect to restore it. Reconnect for/,
  );
  expect((await stage.agent("https://mcp.crm.test/mcp")).error).toBe("upstream_error");
  await says(card(page, "crm"), /unreachable .*\(ECONNREFUSED\).* ask an admin/);
  await button(page, `Dismiss for ${ADA}`).click();
  await button(card(page, "shop"), `Connect for ${ADA}`).waitFor();

  await stage.up.stop();
  await says(page.locator(".outage"), /cannot be reached. What you see may be out of date.* ask whoever runs Tidegate/);
});

test("a new single sign-on user connects an account where that is open to them, and sees no more", SLOW, async () => {
  const url = `http://127.0.0.1:${await freePort("127.0.0.1")}`;
  const provider = await startProvider(url);
  const open = {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name: "all", labels: { "tidegate.dev/open": "true" } },
  };
  const args = ["-n", "team-a", "--api-listen", new URL(url).host, "--console-url", url];
  args.push("--oidc-issuer", provider.issuer, "--oidc-client-id", CLIENT.client_id);
  const env = { TIDEGATE_OIDC_CLIENT_SECRET: CLIENT.client_secret };
  const stage = await startStage([wiki(), wiki("team-b"), wiki("all"), open], { args, env });
  for (const [email, namespaces] of [
    [ADA, ["all", "team-a"]],
    ["new@example.com", ["all"]],
  ]) {
    provider.next = { email, email_verified: true };
    const page = await newPage();
    await page.goto(`${url}/apps?namespace=${namespaces.at(-1)}`);
    await button(page, "Continue with single sign-on").click();
    await button(page, "Connect").click();
    expect(await page.getByLabel("Namespace").locator("option").allTextContents()).toEqual(namespaces);
    await page.getByLabel("api_key").fill("0123456789");
    await button(page, "Save").click();
    await sees(page, "Agents act with your own account");
  }
  expect(stage.up.events("app_connected").map(({ namespace, user }) => [namespace, user])).toEqual([
    ["team-a", ADA],
    ["all", "new@example.com"],
  ]);
});

test("Policy follows each change, and says what the gate then does", SLOW, async () => {
  const stage = await startStage([...shop(), ...crm([{ action: "find_*", policy: "ALWAYS" }])]);
  const page = await stage.open(await newPage(), "/policy");
  const reading = row(page, "orders.read");
  await says(reading, /^orders.read ALWAYS default ALWAYS$/);

  await page.getByLabel("Action or tool").fill("find_lead");
  await says(page.locator("main"), /1 action 1 ALWAYS .* find_lead ALWAYS crm#1/);
  await page.getByLabel("Action or tool").fill("");

  stage.apply([...shop(), policy([{ action: "orders.read", policy: "DENY", when: 'user == "bob"' }])]);
  await says(reading, /^orders.read ALWAYS or DENY shop#1/);
  await page.getByLabel("As it applies").fill("bob");
  await says(reading, /^orders.read DENY shop#1 DENY when user == "bob"$/);
  await page.getByLabel("As it applies").fill(ADA);
  await says(reading, /^orders.read ALWAYS default ALWAYS$/);
  expect((await stage.agent(ORDER)).status).toBe(200);

  stage.apply([...shop(), ...forge(), forgePolicy([{ action: "git.push", policy: "ALWAYS" }])]);
  await says(row(page, "git.push"), /ALWAYS or ASK An ordinary push: ALWAYS A force push: ASK A deletion: ASK/);

  const all = resource("ExternalApp", "all", { urls: ["https://api.shop.test/*"] });
  stage.apply([
    ...shop(),
    all,
    policy([{ action: "*", policy: "DENY" }], { targetRef: { kind: "ExternalApp", name: "all" } }),
  ]);
  await says(reading, /^orders.read DENY .* all covers this URL too, as unspecified: ?shop#1 DENY$/);
  expect((await stage.agent(ORDER)).error).toBe("policy_denied");

  stage.apply([...crm(), ...sharedShop()]);
  await says(page.locator("main"), /ClusterExternalApp shop .* orders.read ALWAYS default ALWAYS/);
  expect((await stage.agent(ORDER)).status).toBe(200);
  stage.apply([...crm(), ...sharedShop(), floor([{ action: "orders.read", policy: "DENY" }], { sharedApp: "shop" })]);
  await says(reading, /^orders.read DENY .* ClusterActionPolicy floor covers .*ClusterActionPolicy\/floor#1 DENY$/);
  expect((await stage.agent(ORDER)).error).toBe("policy_denied");
});

test("Activity tells what one sandbox did, what was refused and who approved, and its chart agrees", SLOW, async () => {
  const tools = crm([
    { action: "find", policy: "ALWAYS" },
    { action: "wipe", policy: "DENY" },
  ]);
  const origin = await startOrigin(undefined, leaf);
  const origins = { "other.test": origin, "mcp.crm.test": origin };
  const stage = await startStage([...shop(), ...tools, egress({ allow: [{ host: "*" }] })], { origins });
  const { agent, up } = stage;
  const page = await stage.open(await newPage(), "/activity");
  await sees(page, "No activity in this period");

  await agent(ORDER);
  await says(row(page, "orders.read"), /allowed Answered 200/);
  const refund = agent(`${ORDER}/refund`, { method: "POST" });
  await expect.poll(() => up.events("approval_requested"), PATIENT).toHaveLength(1);
  await stage.asAdmin("POST", `approvals/${up.events("approval_requested")[0].approval}/decision`, {
    decision: "APPROVED",
  });
  await refund;
  const calls = ["find", "wipe"].map((name, id) => ({ jsonrpc: "2.0", id, method: "tools/call", params: { name } }));
  const headers = { "content-type": "application/json" };
  await agent("https://mcp.crm.test/mcp", { method: "POST", headers, body: JSON.stringify(calls) });
  const caFile = `${folderWith({ "ca.pem": originAuthority.certificate })}/ca.pem`;
  for (const _ of [1, 2]) await through({ proxy: sourced(stage.state).HTTPS_PROXY, caFile }, "https://other.test/");

  await sees(page, "There is new activity");
  const totals = async () => {
    await button(page, "Refresh").click();
    return page.locator("figcaption").textContent();
  };
  await expect.poll(totals, PATIENT).toBe("3 allowed1 approved1 refused");
  expect(await drawn(page)).toEqual([3, 1, 1]);

  await row(page, "orders.read").getByRole("link").click();
  await sees(page, /^What \S+ did$/);
  expect(await page.getByLabel("Sandbox").inputValue()).toBe(up.events("egress_allow")[0].sandbox);
  await says(row(page, "orders.refund"), /approved Answered 200 Approved by admin/);
  await says(row(page, "wipe"), /wipe and find \(ALWAYS\) .* refused Denied by rule crm#2/);
  await says(row(page, "other.test"), /Connect other.test 2 times allowed Passed on unread/);
  await page.getByLabel("Search").fill("FIN");
  await says(page.locator("main"), /0 allowed 0 approved 1 refused/);
  expect(await page.locator("tbody tr").count()).toBe(1);
  await page.goBack();
  await sees(page, "All sandboxes");
  expect(await Promise.all(["Search", "Sandbox"].map((name) => page.getByLabel(name).inputValue()))).toEqual(["", ""]);
});

test("Activity names resources, lookups and gaps, and counts only what its chart has a bar for", SLOW, async () => {
  const desk = await startDesk();
  const nextId = idMaker();
  const at = (minutes, fields) => {
    const time = new Date(Date.now() + minutes * 60_000);
    const record = { event: "egress_allow", sandbox: "agent", host: "api.shop.test", reason: "allowed", ...fields };
    return { id: nextId(time), namespace_uid: desk.gate.uidOf(), time, record };
  };
  const rows = [
    at(-90, { action: "too.old" }),
    at(-3, { action: "order", lookup: true }),
    at(-2, { action: "orders.read", resource: "<b>7</b>\u202e" }),
    at(-1, { event: "egress_block", reason: "audit_dropped", detail: "too_many_refusals", count: 214 }),
    at(30, { action: "too.new" }),
  ];
  await desk.gate.store.db.insertInto("audit").values(rows).execute();
  const page = await desk.signIn(await newPage());
  await page.goto(`${desk.url}/activity?period=hour`);
  await says(page.locator("figcaption"), /^1 allowed 0 approved 0 refused Not counted: 1 lookup/);
  expect(await drawn(page)).toEqual([1, 0, 0]);
  expect(await Promise.all((await page.locator("tbody td:nth-child(2)").all()).map(words))).toEqual(
    [/^214 refusals not recorded/, /^orders.read <b>7<\/b>U\+202E/, /^Tidegate looked up order/].map((text) =>
      expect.stringMatching(text),
    ),
  );
  await page.getByLabel("Search").fill("orders.delete");
  await sees(page, "Nothing matches");
  await sees(page, "Tidegate dropped 214 records");
});
