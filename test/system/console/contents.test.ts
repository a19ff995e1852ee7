// Whatever a card cuts, leaves out or only names can be read before the decision, in the console and in a terminal.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { folderWith, tidegate } from "../../support/cli.ts";
import { resource, secret } from "../../support/gate.ts";
import { useChromium } from "./browser.ts";
import { ADMIN, button, sees, startDesk } from "./desk.ts";

const newPage = useChromium();

const BCC = Array.from({ length: 1200 }, (_, index) => `reader-${index}@example.net`);
const PICTURE = Buffer.from([0x89, 0x50, 0x4e, 0x47, 0xff, 0x00]);
const PAGE = "<script>alert(1)</script>attached words";
const part = (head: string, content: string | Buffer) =>
  `--b\r\n${head}\r\nContent-Transfer-Encoding: base64\r\n\r\n${Buffer.from(content).toString("base64")}`;
const EMAIL = [
  "To: lin@example.com",
  `Bcc: ${BCC.join(", ").replace(/(\S+ ){4}/g, "$&\r\n ")}`,
  "Content-Type: multipart/mixed; boundary=b\r\n",
  part(
    "Content-Type: text/html",
    `${"<p>a</p>".repeat(12_000)}<img src=x>hidden middle${"<p>b</p>".repeat(30_000)}end`,
  ),
  part('Content-Type: text/html\r\nContent-Disposition: attachment; filename="../../a.html"', PAGE),
  part("Content-Type: image/png; name=logo.png\r\nContent-ID: <logo>\r\nContent-Disposition: inline", PICTURE),
  "--b--",
].join("\r\n");

async function startMail() {
  const host = "gmail.googleapis.com";
  const app = resource("ExternalApp", "gmail", { provider: "gmail", credentials: { secretRef: { name: "gmail" } } });
  const asks = resource("GatedActionPolicy", "gmail", {
    targetRef: { kind: "ExternalApp", name: "gmail" },
    rules: [{ action: "*", policy: "ASK" }],
  });
  const desk = await startDesk([secret("gmail", { access_token: "a-token-for-gmail" }), app, asks], { hosts: [host] });
  const message = { raw: Buffer.from(EMAIL).toString("base64url") };
  return { desk, ...(await desk.ask(`https://${host}/gmail/v1/users/me/drafts`, { json: { message } })) };
}

test("every recipient, all the HTML and each file of an email can be read, and none of it is rendered", async () => {
  const { desk, id } = await startMail();
  const page = await desk.signIn(await newPage());
  await sees(page, "leaves out 1,100 fields");
  await button(page, "Read the whole request").click();
  const email = page.locator(".whole section", { hasText: "Email (message.raw)" });
  await email.getByRole("button", { name: /fields$/ }).click();
  const values = (label: string) =>
    email.locator(`.fields > div:has(dt:text-is("${label}"), dt :text-is("${label}")) dd`);
  expect(await values("Bcc").allTextContents()).toEqual(BCC);
  for (const _ of [1, 2]) await values("HTML").getByRole("button").click();
  expect(await values("HTML").textContent()).toMatch(
    /^(<p>a<\/p>){12000}<img src=x>hidden middle(<p>b<\/p>){30000}end$/,
  );
  await sees(page, PAGE, ".whole");
  expect(await page.locator(".card :is(img, script, iframe)").count()).toBe(0);

  const saved = [];
  for (const save of await button(email, "Download").all()) {
    const [download] = await Promise.all([page.waitForEvent("download"), save.click()]);
    saved.push([download.suggestedFilename(), readFileSync(await download.path())]);
  }
  expect(saved).toEqual([
    ["_._.._a.html.txt", Buffer.from(PAGE)],
    ["logo.png", PICTURE],
  ]);

  const folder = folderWith();
  const show = ["approvals", "show", id, "--api", desk.url, "--save", folder];
  const { stdout, stderr } = await tidegate(show, { env: { TIDEGATE_TOKEN: ADMIN } });
  expect(stderr).toContain("Saved");
  const text = stdout.replace(/\n│ +/g, "");
  expect([...BCC, "hidden middle", PAGE].filter((wanted) => !text.includes(wanted))).toEqual([]);
  expect(readdirSync(folder).map((name) => [name.slice(11), readFileSync(join(folder, name))])).toEqual(saved);

  // What is being read stays when someone else decides.
  await desk.gate.decide({ id }, { decision: "REJECTED" });
  await sees(page, "Rejected by grace");
  expect(await values("Bcc").count()).toBe(BCC.length);
});

test("a value that a card cuts or leaves out is shown decoded", async () => {
  const desk = await startDesk();
  const long = `${"a".repeat(3000)} é middle ${"b".repeat(3000)}`;
  const form = new URLSearchParams([["long", long], ...BCC.slice(0, 300).map((address) => ["to", address])]);
  const headers = { "content-type": "application/x-www-form-urlencoded" };
  await desk.ask("https://api.shop.test/v1/orders/7/refund", { headers, body: `${form}` });
  const page = await desk.signIn(await newPage());
  await button(page, "Read the whole request").click();
  await page.locator(".whole dd .fold").click();
  expect(await page.locator(".whole dd").allTextContents()).toEqual([long, ...BCC.slice(0, 300)]);
});
