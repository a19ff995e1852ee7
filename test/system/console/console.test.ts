// The built binary, a real client and real Chromium.
import { once } from "node:events";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import { clientOf, ORDER, SHOP, startShop } from "../../local/local/shop.ts";
import { FREE_PORTS, startTidegate } from "../../support/cli.ts";
import { useChromium } from "./browser.ts";
import { CLIENT, startProvider } from "./provider.ts";

const newPage = useChromium();
const SLOW = { timeout: 300_000 };
const PATIENT = { timeout: 120_000, interval: 250 };

const button = (page, name: string) => page.getByRole("button", { name, exact: true });
const sees = (page, text: string | RegExp, within = "body") => page.locator(within).getByText(text).first().waitFor();

function refunder(state: string) {
  const send = clientOf(state);
  return (body: object) =>
    send(`${ORDER}/refund`, {
      method: "POST",
      body: JSON.stringify(body),
      headers: { "content-type": "application/json" },
    });
}

test("a person follows the link that up prints, and decides requests as they come", SLOW, async () => {
  const { shop, state, args, env } = await startShop();
  const up = startTidegate(["up", ...FREE_PORTS, ...args, "--state", state], { env });
  await expect.poll(() => up.stdout, PATIENT).toContain("/sign-in#");
  const [link] = /http\S+\/sign-in#\S+/.exec(up.stdout);
  const refund = refunder(state);
  const page = await newPage();

  // Opening the link twice spends nothing.
  await page.goto(link);
  await page.reload();
  await button(page, "Sign in").click();
  await sees(page, "Nothing is waiting for you");
  let loads = 0;
  page.on("load", () => loads++);

  const first = refund({ amount: 250, note: "<img src=x onerror=alert(1)>\u202egnp.exe\x1b[2J" });
  await sees(page, "Refund an order", ".card");
  await sees(page, "<img src=x onerror=alert(1)>U+202Egnp.exeU+001B[2J", ".card");
  expect([await page.title(), shop.done]).toEqual(["(1) Tidegate", []]);

  // An arrival neither moves the open card nor replaces it.
  const place = await button(page, "Approve").boundingBox();
  const second = refund({ pad: "x".repeat(100_000), amount: 300, last: "the-very-end" });
  await sees(page, "2 requests waiting");
  expect(await button(page, "Approve").boundingBox()).toEqual(place);
  await button(page, "Approve").dblclick();
  expect(await first).toMatchObject({ status: 200, body: expect.stringContaining("Tide clock") });
  await sees(page, "Approved by admin");

  // Keys that were meant for the last card, or for another window, decide nothing.
  await page.keyboard.press("n");
  await sees(page, "the-very-end", ".fields");
  await button(page, "Approve").click({ trial: true });
  await page.keyboard.press("v");
  await page.locator(".whole pre .fold").click();
  await sees(page, /x{1000}","amount":300,"last":"the-very-end"\}$/, ".whole");
  await sees(page, "cuts a long value short");
  await page.evaluate(() => {
    const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    for (const key of "a data") press(key);
  });
  await page.keyboard.press("Enter");
  await page.getByLabel("Reason").fill("too much");
  await page.keyboard.press("Enter");
  expect(await second).toMatchObject({ error: "user_rejected", body: expect.stringContaining("too much") });
  expect([loads, shop.done.length]).toEqual([0, 1]);

  // An empty inbox opens what arrives, with its buttons off at first.
  await sees(page, "Rejected by admin");
  await button(page, "Clear decided").click();
  await page.evaluate(() => {
    const look = () => (window.offAtFirst ??= document.querySelector(".decision .primary")?.disabled);
    new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
  });
  const third = refund({ amount: 400 });
  await button(page, "Allow for the session").click({ trial: true });
  expect(await page.evaluate(() => window.offAtFirst)).toBe(true);
  const chosen = () => page.keyboard.press("s").then(() => page.evaluate(() => document.activeElement.textContent));
  await expect.poll(chosen, { ...PATIENT, interval: 1200 }).toMatch(/^Allow for the session/);
  await page.keyboard.press("Enter");
  expect([(await third).status, (await refund({ amount: 500 })).status]).toEqual([200, 200]);

  await page.getByRole("link", { name: "Grants" }).click();
  await button(page, "Revoke").click();
  await sees(page, "revoked");
  await page.getByRole("link", { name: "Activity" }).click();
  await expect
    .poll(async () => {
      await button(page, "Refresh").click();
      return page.locator("figcaption").allTextContents();
    }, PATIENT)
    .toEqual(["0 allowed3 approved1 refused"]);
  await page.getByLabel("Result").selectOption("Refused");
  await expect.poll(() => page.locator("tbody tr").count(), PATIENT).toBe(1);
  await page.getByRole("link", { name: "card" }).click();
  await sees(page, "Rejected by admin (too much)");
  await page.getByRole("link", { name: "Policy" }).click();
  await sees(page, "body.amount <= 20");

  await page.setViewportSize({ width: 360, height: 740 });
  await page.getByRole("link", { name: "Inbox" }).click();
  const asksAgain = refund({ amount: 600, [`a${"b".repeat(150)}`]: "c".repeat(300) });
  await sees(page, "600", ".card");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(360);
  await button(page, "Reject").click();
  expect((await asksAgain).error).toBe("user_rejected");

  // The default policy asks about what is not the app's, also on its host.
  const reading = clientOf(state)("https://api.shop.test/elsewhere");
  await sees(page, "Reach this host");
  await page.getByText("Reach this host").first().click();
  await button(page, "Allow reading only").click();
  await sees(page, "(reading only)");
  expect((await reading).error).toBeUndefined();
  expect((await clientOf(state)("https://api.shop.test/elsewhere", { method: "POST" })).error).toBe("user_rejected");

  await button(page, "Sign out").click();
  await sees(page, "tidegate approvals link");
  await page.goto(link);
  await sees(page, "has been used or has expired");
});

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

test("with single sign-on, a request is decided by its approvers and by nobody else", SLOW, async () => {
  const manifest = SHOP.replace("policy: ASK}", "policy: ASK, approvers: {groups: [finance]}, grantable: false}");
  const { state, args, env } = await startShop({ "shop.yaml": manifest });
  const address = `127.0.0.1:${await freePort()}`;
  const url = `http://${address}`;
  const provider = await startProvider(url);
  args.push("--state", state, "--user", "ada@example.com", "--api-listen", address, "--console-url", url);
  args.push("--oidc-issuer", provider.issuer, "--oidc-client-id", CLIENT.client_id);
  const up = startTidegate(["up", "--json", ...FREE_PORTS, ...args], {
    env: { ...env, TIDEGATE_OIDC_CLIENT_SECRET: CLIENT.client_secret },
  });
  const logged = (event) =>
    up.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line))
      .filter((line) => line.event === event);
  await expect.poll(() => logged("ready"), PATIENT).toHaveLength(1);
  const reply = refunder(state)({ amount: 250 });
  await expect.poll(() => logged("approval_requested"), PATIENT).toHaveLength(1);
  const [{ namespace, approval }] = logged("approval_requested");

  const page = await newPage();
  const callbacks = [];
  page.on("request", (request) => request.url().includes("/sign-in/callback") && callbacks.push(request.url()));
  async function signIn(claims, path = "/") {
    provider.next = claims;
    await page.context().clearCookies();
    await page.goto(url + path);
    await button(page, "Continue with single sign-on").click();
  }

  const card = `/approvals/${namespace}/${approval}`;
  await signIn(undefined, card);
  await sees(page, "The identity provider said: access_denied");
  await signIn({ email: "ada@example.com" });
  await sees(page, "has not verified");
  await page.goto(callbacks.at(-1));
  await sees(page, "began in another browser");

  // The card that the first attempt was for is still where the sign-in leads.
  await signIn({ email: "bob@example.com", email_verified: true, groups: ["system:masters"] });
  await sees(page, "bob@example.com may not get approvals");
  await signIn({ email: "ada@example.com", email_verified: true });
  await sees(page, "Waiting for the group finance to decide.");
  await signIn({ email: "kim@example.com", email_verified: true, groups: ["finance"] });
  await button(page, "Approve").waitFor();
  expect(await page.getByText(/Allow for the session|Policy/).count()).toBe(0);
  await button(page, "Approve").click();
  expect((await reply).status).toBe(200);
  await expect.poll(() => logged("approval_decided")).toMatchObject([{ decidedBy: "kim@example.com" }]);
});
