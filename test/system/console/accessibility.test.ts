// Every page, for someone without a mouse or without sight.
import axe from "axe-core";
import { expect, test } from "vitest";
import { clientOf, ORDER, REFUND, startShop } from "../../local/local/shop.ts";
import { startUp, tidegate } from "../../support/cli.ts";
import { useChromium } from "./browser.ts";
import { button, sees } from "./desk.ts";

const newPage = useChromium();
const CONTROLS = "a[href], button:enabled, input:enabled, select:enabled, summary, [tabindex='0']";

async function violations(page) {
  await page.evaluate(axe.source);
  const found = [];
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
    for (const { id, impact, nodes } of violations)
      if (["serious", "critical"].includes(impact))
        found.push(`${colorScheme} ${id}: ${nodes.map(({ html }) => html)}`);
  }
  return found;
}

/** The controls that a round of Tab does not come to. */
async function unreached(page) {
  const presses = await page.evaluate((selector) => {
    window.missed = new Set([...document.querySelectorAll(selector)].filter((one) => one.checkVisibility()));
    addEventListener("focusin", ({ target }) => window.missed.delete(target));
    return window.missed.size + 3;
  }, CONTROLS);
  for (let press = 0; press < presses; press++) await page.keyboard.press("Tab");
  return page.evaluate(() => [...window.missed].map(({ outerHTML }) => outerHTML));
}

test("Tab reaches every control of every page, and axe finds nothing serious, light or dark", async () => {
  const { state, args, env } = await startShop();
  await startUp([...args, "--state", state, "--user", "ada"], { env });
  const { stdout: link } = await tidegate(["approvals", "link", "--state", state]);
  const { origin } = new URL(link);
  const send = clientOf(state);
  const page = await newPage({ reducedMotion: "reduce" });
  const faults = {};
  async function check(name: string, ready: string | RegExp, first = async () => {}) {
    await sees(page, ready, "main");
    await expect.poll(() => page.locator(".skeleton").count()).toBe(0);
    await first();
    const found = [...(await violations(page)), ...(await unreached(page))];
    if (found.length > 0) faults[name] = found;
  }
  async function follow(name: string) {
    await page.locator("nav").getByRole("link", { name }).press("Enter");
    await page.getByRole("heading", { name, level: 1 }).waitFor();
  }

  await page.goto(origin);
  await check("signed out", "tidegate approvals link");
  await page.goto(link);
  await check("a link", "It works once");
  await button(page, "Sign in").press("Enter");
  await check("empty inbox", "Nothing is waiting");

  await send(ORDER);
  const refund = send(REFUND[0], { ...REFUND[1], body: `amount=250&note=%E2%80%AE${"long ".repeat(1000)}` });
  await button(page, "Approve").click({ trial: true });
  await button(page, "Read the whole request").press("Enter");
  await check("a card", "Headers and body");

  // A control that goes away hands the focus on, and so does a field that is left with Escape.
  const focusIsInCard = () => page.evaluate(() => document.activeElement.closest(".card") !== null);
  await page.locator(".fold").first().press("Enter");
  expect(await focusIsInCard()).toBe(true);
  await page.getByLabel("Reason").press("Escape");
  expect(await focusIsInCard()).toBe(true);
  await page.keyboard.press("s");
  await page.keyboard.press("Enter");
  expect((await refund).status).toBe(200);
  await check("a decided card", /by admin/);
  await page.goto(`${origin}/approvals/default/none`);
  await check("a missing card", "There is no approval");

  await follow("Grants");
  await check("grants", "Revoke");
  await follow("Stops");
  await check("no stops", "Nothing is stopped");
  await page.getByLabel("Name", { exact: true }).fill("local");
  await page.keyboard.press("Enter");
  await check("stops", "Resume");
  await follow("Policy");
  await check("policy", "orders.refund");
  await follow("Activity");
  await check("activity", "orders.refund");
  // A filter that is applied leaves the focus where Tab has taken it.
  const filters = page.locator(".filters :is(input, select)");
  await page.locator(".filters input").first().pressSequentially("nobody");
  await page.keyboard.press("Tab");
  await check("no activity", /^No(thing)? /, async () =>
    expect(await filters.evaluateAll((all) => all.indexOf(document.activeElement))).toBeGreaterThan(0),
  );
  await page.goto(`${origin}/apps?user=ada`);
  await check("apps", "api.shop.test");
  expect(faults).toEqual({});
}, 300_000);
