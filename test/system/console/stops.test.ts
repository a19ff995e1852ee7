import { expect, test } from "vitest";
import { ORDER, startWorld } from "../../local/stops/world.ts";
import { send } from "../../support/client.ts";
import { useChromium } from "./browser.ts";
import { button, sees } from "./desk.ts";

const newPage = useChromium();

test("a person stops a sandbox from its activity, sees who stopped what and why, and resumes what they may", async () => {
  const w = await startWorld();
  const page = await newPage();
  await page.goto((await w.api("POST", "/v1/links", {})).url);
  await button(page, "Sign in").click();
  await button(page, "Sign out").waitFor();
  await page.goto(`${w.url}/activity?namespace=team-a&sandbox=agent`);
  await page.getByRole("link", { name: "Stop this sandbox…" }).click();
  await sees(page, "Nothing is stopped");
  await page.getByLabel("Why").fill("<b>it loops</b>");
  await button(page, "Stop now").click();
  await sees(page, "Stopped the sandbox team-a/agent. Every replica has confirmed it.");
  expect((await send(w.gate, ORDER)).error).toBe("stopped");

  await page.getByLabel("Name", { exact: true }).fill("agnet");
  await button(page, "Stop now").click();
  await sees(page, "There is no sandbox agnet", ".problem");
  await w.stop({ user: "bob", reason: "a leak" }, "platform");
  const row = (text) => page.getByRole("row").filter({ hasText: text });
  await row(/bob.*a leak.*by platform, for the platform/)
    .getByRole("button")
    .click();
  await sees(page, "Only someone who may resume sandboxes in every namespace", ".problem");
  await row(/agent.*<b>it loops<\/b>.*by tenant/)
    .getByRole("button")
    .click();
  await sees(page, "Lifted the stop of the sandbox team-a/agent.");
  expect(await w.stopped()).toEqual([false, false, true, false]);

  await page.goto(`${w.url}/activity?namespace=team-a&result=stop`);
  await row(/Stopped the sandbox.*By tenant: “<b>it loops<\/b>”/).waitFor();
  await row(/Resumed the sandbox.*By tenant/).waitFor();
  await page.setViewportSize({ width: 375, height: 700 });
  const { x, width } = await page.getByRole("link", { name: "Stops" }).boundingBox();
  expect(x + width).toBeLessThanOrEqual(375);
});
