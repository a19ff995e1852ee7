// The inbox with several tabs, fast keys and a server that changes behind it.
import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { useChromium } from "./browser.ts";
import { button, sees, startDesk } from "./desk.ts";

const newPage = useChromium();

async function newTab(page, url: string) {
  const tab = await page.context().newPage();
  await tab.goto(url);
  return tab;
}
const shown = (page) => page.locator(".card .fields dd").first().textContent();
const armed = (page) => button(page, "Approve").click({ trial: true });

test("eight tabs are live, also after the one with the stream closes or stands still", async () => {
  const desk = await startDesk();
  const tabs = [await desk.signIn(await newPage())];
  const streams = [];
  tabs[0].context().on("request", (request) => request.url().endsWith("/v1/events") && streams.push(request));
  const allSee = (text: string) => Promise.all(tabs.map((tab) => sees(tab, text)));
  const takeHolder = () => tabs.splice(tabs.indexOf(streams.at(-1).frame().page()), 1)[0];
  const first = await desk.refund("first");
  while (tabs.length < 8) tabs.push(await newTab(tabs[0], desk.url));
  await allSee("1 request waiting");
  await desk.refund("second");
  await allSee("2 requests waiting");

  await takeHolder().close();
  await desk.gate.decide(first, { decision: "REJECTED" });
  await allSee("Rejected by grace");

  // As when a phone suspends a tab, or it crashes: it says no goodbye.
  const debugging = await tabs[0].context().newCDPSession(takeHolder());
  await debugging.send("Debugger.enable");
  await debugging.send("Debugger.pause");
  await desk.refund("third");
  await allSee("2 requests waiting");
});

test("a key decides the card on screen, or nothing", async () => {
  const desk = await startDesk();
  const waiting = [];
  for (const note of ["one", "two", "three", "four"]) waiting.push(await desk.refund(note));
  const page = await desk.signIn(await newPage());
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  // Time stands still but for `arm`, so that every key in between is a quick one.
  await page.clock.install();
  await page.reload();
  await sees(page, "4 requests waiting");
  await page.clock.pauseAt(Date.now() + 5000);
  const arm = () =>
    expect.poll(() => page.clock.runFor(200).then(() => button(page, "Approve").isEnabled())).toBe(true);

  // The row that was clicked must not take an Enter that is meant for a later card.
  await page.locator(".queue button").first().click();
  await press("j", "a", "Enter");
  expect(await shown(page)).toBe("two");
  await arm();
  await press("Enter", "a", "j", "Enter", "a", "Enter");
  expect(await shown(page)).toBe("three");
  await arm();
  await press("a", "Enter", "a", "Enter", "Enter");
  await waiting[2].reply;
  await sees(page, "Approved by admin");
  expect(await shown(page)).toBe("three");

  // Nor does an Enter that is still held down from the card before.
  await press("j");
  await page.keyboard.down("Enter");
  await arm();
  await press("a");
  await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await press("r", "Enter");
  expect((await waiting[3].reply).status).toBe(403);
  expect([desk.refunded(), (await desk.gate.approvals("pending")).length]).toEqual([["three"], 2]);
});

test("a card stays, whatever another tab or a namesake does", async () => {
  const desk = await startDesk();
  await desk.refund("of a");
  const b = await desk.refund("of b", "team-b");
  const page = await desk.signIn(await newPage());
  await page.locator(".queue button", { hasText: "of b" }).click();
  await sees(page, "of b", ".card");

  // A sign-in elsewhere loads every tab again.
  const reloaded = page.waitForEvent("load");
  const other = await desk.signIn(await page.context().newPage());
  await reloaded;
  await sees(page, "2 requests waiting");
  expect([await shown(page), page.url()]).toEqual(["of b", b.card]);
  expect(await page.locator(".queue .from").allTextContents()).toEqual([
    expect.stringContaining("team-a/agent"),
    expect.stringContaining("team-b/agent"),
  ]);

  // The same person empties the list in the other tab, and then a request comes.
  for (const note of ["of a", "of b"]) {
    await other.locator(".queue button", { hasText: note }).click();
    await button(other, "Reject").click();
    await sees(other, "Rejected by admin");
  }
  await sees(page, "0 requests waiting");
  await desk.refund("later", "team-b");
  await desk.refund("last");
  await sees(page, "2 requests waiting");
  expect([await shown(page), await shown(other)]).toEqual(["of b", "of b"]);

  // The namespace is deleted and made again.
  await button(page, "Next request").click();
  await armed(page);
  desk.tenants.find(({ name }) => name === "team-b").uid = randomUUID();
  await sees(page, "can no longer be decided", ".card");
  await sees(page, "1 request waiting");
  expect([await shown(page), await button(page, "Approve").count()]).toEqual(["later", 0]);
});

test("a card's link leads to the card after a sign-in by link, in any tab, and only once", async () => {
  const desk = await startDesk();
  await desk.refund("older");
  const { card } = await desk.refund("linked");
  const ada = { via: "link", name: "ada@example.com", namespace: "team-a", namespaceUid: desk.gate.uidOf() };

  const page = await newPage();
  await page.goto(card);
  await sees(page, "tidegate approvals link");
  await desk.signIn(page);
  expect([await shown(page), page.url()]).toEqual(["linked", card]);
  await desk.signIn(page);
  expect(await shown(page)).toBe("older");

  await page.context().clearCookies();
  await page.goto(card);
  await sees(page, "Your session has ended");
  const tab = await desk.signIn(await page.context().newPage(), ada);
  expect([await shown(tab), await shown(page)]).toEqual(["linked", "linked"]);

  const stranger = await newPage();
  await stranger.goto(`${desk.url}//localhost:1/`);
  await sees(stranger, "tidegate approvals link");
  await desk.signIn(stranger);
  expect(new URL(stranger.url()).origin).toBe(desk.url);
});
