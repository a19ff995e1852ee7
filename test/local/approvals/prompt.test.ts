import { PassThrough } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { feedOf } from "../../../cli/approvals/feed.ts";
import { promptApprovals } from "../../../cli/approvals/prompt.ts";
import { ApiClient } from "../../../cli/client/api-client.ts";
import { startApi } from "../../../operator/api/server.ts";
import { pgliteBackend } from "./suite/pglite.ts";
import { on } from "./suite/resources.ts";
import { action, createWorld, type World } from "./suite/world.ts";

const backend = pgliteBackend();

function startPrompt(w: World) {
  const [input, output, stop] = [new PassThrough(), new PassThrough(), new AbortController()];
  let screen = "";
  output.on("data", (chunk) => {
    screen += chunk;
  });
  const client = new ApiClient({ url: w.url, token: "ada" });
  const done = promptApprovals({ feed: feedOf(client), input, output, signal: stop.signal });
  onTestFinished(async () => {
    stop.abort();
    await done;
  });
  const shows = (text: string) => expect.poll(() => screen).toContain(text);
  return { input, shows, screen: () => screen, asks: (id: string) => shows(`Approve ${id.slice(0, 8)}? `) };
}

test("each answer goes to its card, oldest first, and each outcome is told once", async () => {
  const w = await createWorld(backend());
  const parked = [];
  for (const fingerprint of "abcde") parked.push(await w.park({ fingerprint }));
  const prompt = startPrompt(w);
  prompt.input.write("\nyes please\nnope\nv\nY\r\nn too much\nl\n");
  expect((await parked[0].answer).outcome).toBe("approved");
  expect(await parked[1].answer).toMatchObject({ outcome: "rejected", reason: "too much" });
  await prompt.asks(parked[3].id);
  expect((await w.get(parked[2].id)).state).toBe("pending");
  prompt.input.write("s\ny\n");
  await prompt.shows(`${parked[4].id.slice(0, 8)} shop orders.refund: approved by ada's session grant`);
  expect(prompt.screen()).toContain("approved by ada for the session");
  await expect.poll(() => prompt.screen().match(/refund: .*(answered 200|nothing was sent)/g)).toHaveLength(5);
});

test("a grant lists what it releases first, and again if more has come; a wider one is a choice of its own", async () => {
  const w = await createWorld(backend());
  const [tmp, main] = [
    await w.park(on("tmp", ["delete", "acme/a"])),
    await w.park(on("main", ["delete", "acme/b\x1b"])),
  ];
  const prompt = startPrompt(w);
  await prompt.shows("│ Grant     for the session: delete on acme/a\n│           wider: delete on any resource\n");
  prompt.input.write("w\n");
  await prompt.shows(`├ It also approves these, which wait now (1):\n│ ${main.id.slice(0, 8)}  delete on acme/b`);
  const late = await w.park(on("late", ["delete", "acme/c"]));
  prompt.input.write("y\nw\n");
  await prompt.shows("Nothing was decided; look again.");
  await prompt.shows(`│ ${late.id.slice(0, 8)}  delete on acme/c`);
  prompt.input.write("n\ns\n");
  expect((await tmp.answer).outcome).toBe("approved");
  await prompt.asks(main.id);
  expect([(await w.pending()).length, prompt.screen().includes("\x1b")]).toEqual([2, false]);
});

test("a card says how many identical requests wait, that one was sent, and that nothing was", async () => {
  const w = await createWorld(backend());
  const first = await w.park();
  const prompt = startPrompt(w);
  await prompt.asks(first.id);
  const second = w.ask({}, 1);
  await prompt.shows("├ 2 identical requests wait. A yes sends one.");
  prompt.input.write("y\n");
  await expect
    .poll(() => prompt.screen().replaceAll("\n├", ""))
    .toMatch(/An identical request was released at \d\d:\d\d:\d\d: sent, and the origin answered 200\./);
  for (const { leave } of [first, second]) leave();
  await prompt.shows("The client has left.");
  prompt.input.write("y\n");
  await prompt.shows("approved by ada; not sent yet: the client has left, and a retry before");
});

test("a card that is decided elsewhere is withdrawn", async () => {
  const w = await createWorld(backend());
  const [first, second] = [await w.park(), await w.park({ fingerprint: "b" })];
  const prompt = startPrompt(w);
  await prompt.asks(first.id);
  await w.reject(first.id);
  await prompt.asks(second.id);
  expect(prompt.screen()).toContain("rejected by ada");
});

test("a refused session grant asks again; a card for other approvers is passed over", async () => {
  const w = await createWorld(backend());
  await w.park({ actions: [action({ approvers: [{ groups: ["finance"] }] })] });
  const { answer } = await w.park({ actions: [action({ grantable: false })] });
  const prompt = startPrompt(w);
  prompt.input.write("y\ns\ny\n");
  expect((await answer).outcome).toBe("approved");
  expect(prompt.screen()).toMatch(/Only the group finance may decide.*cannot be granted/s);
});

test("without input, cards are shown and nothing is decided", async () => {
  const w = await createWorld(backend());
  const prompt = startPrompt(w);
  prompt.input.end();
  for (const fingerprint of "ab") await prompt.shows(`${(await w.park({ fingerprint })).id.slice(0, 8)} is still`);
  expect(await w.pending()).toHaveLength(2);
});

test("the prompt outlasts a restart of the API, and finds a namespace that is new", async () => {
  const w = await createWorld(backend());
  const { id } = await w.park();
  const prompt = startPrompt(w);
  await prompt.asks(id);
  await w.server.close();
  await w.replicas[0].expireParked();
  w.tenants.push({ name: "team-c", uid: `${id}-c`, labels: {} });
  const restarted = await startApi({ ...w.apiOptions, listen: w.server.address });
  onTestFinished(restarted.close);
  await prompt.shows("expired as the gate shut down");
  await prompt.asks((await w.park({ namespace: "team-c", namespaceUid: `${id}-c` }, 1)).id);
});

test("a card about a host also takes r, which no other card does", async () => {
  const w = await createWorld(backend());
  const host = await w.park({ target: { kind: "Host", name: "a.test", displayName: "a.test" } });
  const other = await w.park({ fingerprint: "b" });
  const prompt = startPrompt(w);
  prompt.input.write("r\nr\nn\n");
  expect([(await host.answer).outcome, (await other.answer).outcome]).toEqual(["approved", "rejected"]);
  await prompt.shows("approved by ada for the session (reading only)");
  expect(prompt.screen()).toContain(`Approve ${host.id.slice(0, 8)}? [y]es, [n]o REASON, [r]ead only, [v]iew all`);
});
