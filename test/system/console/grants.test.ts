// Grants, duplicates and outcomes, as a person meets them.
import { expect, test } from "vitest";
import { listGrants, revokeGrant } from "../../../lib/approvals/grants.ts";
import { openTls, send, start } from "../../support/client.ts";
import { useChromium } from "./browser.ts";
import { button, sees, startDesk } from "./desk.ts";

const newPage = useChromium();
const path = (order: number) => `/v1/orders/${order}/refund`;
const url = (order: number) => `https://api.shop.test${path(order)}`;
const sent = (desk) => desk.origin.requests.map((request) => request.url).sort();

test("a grant is as narrow as its card, and says what it releases before it is made", async () => {
  const desk = await startDesk();
  const [first, other] = [await desk.ask(url(1)), await desk.ask(url(2))];
  const page = await desk.signIn(await newPage());
  await sees(page, `“For the session” allows orders.refund on ${path(1)}, with any content`, ".scope");
  await button(page, "Allow for the session").click();
  await sees(page, "Sent, and the origin answered 200.", ".outcome");
  await first.reply;
  expect((await desk.gate.approvals("pending")).map(({ id }) => id)).toEqual([other.id]);

  const third = await desk.ask(url(3));
  await page.goto(other.card);
  await button(page, "Allow on any resource…").click();
  await sees(page, "allow orders.refund on any resource?", ".offer");
  await sees(page, `POST ${url(3)}`, ".offer");
  const late = await desk.ask(url(4));
  await button(page, "Make the grant").click();
  await sees(page, "More requests have come since you looked", ".offer");
  await sees(page, `POST ${url(4)}`, ".offer");
  expect(sent(desk)).toEqual([path(1)]);
  await button(page, "Make the grant").click();
  await Promise.all([other.reply, third.reply, late.reply]);
  expect(sent(desk)).toEqual([1, 2, 3, 4].map(path));
});

test("a card counts identical requests, warns that one was just sent, and says when nothing was", async () => {
  const desk = await startDesk();
  const { gate } = desk;
  const first = await desk.ask(url(1));
  const page = await desk.signIn(await newPage());
  await button(page, "Approve").click({ trial: true });
  const place = await button(page, "Approve").boundingBox();
  const sockets = [];
  async function repeat() {
    sockets.push(await openTls(gate, "api.shop.test"));
    start(sockets.at(-1), { method: "POST", path: path(1), host: "api.shop.test" }).request.end();
  }
  await repeat();
  await repeat();
  await sees(page, "3 identical requests wait. A yes sends one.");
  sockets[0].destroy();
  await sees(page, "2 identical requests wait.");
  expect(await button(page, "Approve").boundingBox()).toEqual(place);
  sockets[1].destroy();
  await page.locator(".duplicates").waitFor({ state: "detached" });
  await button(page, "Approve").click();
  await first.reply;
  await sees(page, "sent 200", ".queue");

  await repeat();
  await sees(page, "1 request waiting");
  await page.locator(".queue button").last().click();
  await sees(page, /An identical request was released at .*: sent, and the origin answered 200\./);
  sockets[2].destroy();
  await sees(page, "The client has left. A yes waits for its retry.");
  await button(page, "Allow for the session").click();
  await sees(page, /Not sent yet: the client has left, and a retry before .* will be sent\./);
  await sees(page, "awaiting retry", ".queue");
  await revokeGrant(gate.store, gate.uidOf(), (await listGrants(gate.store.db, gate.uidOf()))[0].id);
  await sees(page, "Not sent: its grant was revoked.");
  expect(await page.locator(".queue .pill").allTextContents()).toEqual(["sent 200", "not sent"]);
  expect(sent(desk)).toHaveLength(1);
});

test("the Grants page tells its rows apart, and follows what happens elsewhere", async () => {
  const desk = await startDesk();
  const { gate } = desk;
  const page = await desk.signIn(await newPage());
  await page.getByRole("link", { name: "Grants" }).click();
  await sees(page, "No grants are in force");
  const grants = [];
  for (const order of [1, 2, 3]) {
    grants.push((await gate.decide(await desk.ask(url(order)), "session-grant")).approval.grant);
    await sees(page, `orders.refund on ${path(order)}`, "tbody");
  }
  const rows = () => expect.poll(() => page.locator("tbody .end").allTextContents());
  expect(await page.locator("tbody tr").first().textContent()).toMatch(
    new RegExp(`${path(1)}.*shop.*ada@example.com.*sandbox agent \\(${gate.sandbox.uid.slice(0, 8)}\\).*grace.*Until`),
  );
  await revokeGrant(gate.store, gate.uidOf(), grants[0]);
  await rows().toEqual(["ended", "Revoke", "Revoke"]);
  await gate.store.db
    .updateTable("grants")
    .set({ expires_at: new Date(0) })
    .where("id", "=", grants[1])
    .execute();
  await rows().toEqual(["ended", "ended", "Revoke"]);
  expect((await send(gate, url(3), { method: "POST" })).status).toBe(200);
  await button(page, "Revoke").click();
  await rows().toEqual(["ended", "ended", "revoked"]);
  await desk.ask(url(3));
});
