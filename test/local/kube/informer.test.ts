import { expect, test } from "vitest";
import { Informer } from "../../../lib/kube/informer.ts";
import { staleness } from "../../../lib/kube/kube.ts";
import { PODS } from "../../../lib/kube/objects.ts";
import { answer, startFakeApi } from "./fake-api.ts";

const pod = (name, more = {}) => ({ metadata: { namespace: "a", name, ...more } });

async function start(names: string[], options = {}) {
  const api = await startFakeApi();
  for (const name of names) api.put("pods", pod(name));
  const kube = api.kube();
  const pods = new Informer(kube, PODS, options);
  const changes: string[] = [];
  pods.onChange(({ metadata: { name } }, previous) => {
    changes.push(`${pods.get(name, "a") ? (previous ? "~" : "+") : "-"}${name}`);
  });
  const watches = () => api.calls.filter(({ query }) => query.watch);
  const lists = () => api.calls.filter(({ query }) => !query.watch);
  return { api, kube, pods, changes, watches, lists };
}

test("lists page by page, then follows changes", async () => {
  const { api, pods, changes, lists } = await start(Array.from({ length: 600 }, (_, index) => `p${index}`));
  await pods.synced;
  expect([pods.all().length, lists().length]).toEqual([600, 3]);

  changes.length = 0;
  api.put("pods", pod("new"));
  api.put("pods", pod("p1", { labels: { x: "y" } }));
  api.remove("pods", "p2", "a");
  await expect.poll(() => changes).toEqual(["+new", "~p1", "-p2"]);
});

test("is not synced while its list is refused, and says why", async () => {
  const { api, pods, changes } = await start(["one"]);
  api.intercept = (_, response) => answer(response, 403, { message: "pods is forbidden" });
  await expect.poll(() => api.logged[1]?.reason).toContain("403: pods is forbidden");
  expect(await Promise.race([pods.synced, "unsynced"])).toBe("unsynced");

  api.intercept = () => false;
  await pods.synced;
  expect(changes).toEqual(["+one"]);
});

test("gives up on a silent watch, shows that it is dead, and recovers", async () => {
  const { api, kube, changes, watches } = await start([], { watchSeconds: 1 });
  api.intercept = ({ query }, response) => query.watch && (response.flushHeaders() ?? true);
  await expect.poll(() => watches().length).toBe(2);
  expect(watches()[0].query).toMatchObject({ timeoutSeconds: "1", allowWatchBookmarks: "true" });
  expect(staleness(kube, 1000)).toMatch(/^The watch on pods has been dead for \d+ s/);

  api.intercept = () => false;
  api.put("pods", pod("missed"));
  await expect.poll(() => changes).toEqual(["+missed"]);
  expect(staleness(kube, 0)).toBeUndefined();
});

test("a watch that is merely quiet is alive, and resumes from its bookmark without a list", async () => {
  const { api, pods, watches, lists } = await start([], { watchSeconds: 1 });
  api.intercept = ({ query }, response) => {
    if (!query.watch || watches().length > 1) return false;
    response.write('{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"77"}}}\n');
    return setTimeout(() => response.end(), query.timeoutSeconds * 1000);
  };
  await expect.poll(() => watches().length).toBe(3);
  expect(watches()[2].query.resourceVersion).toBe("77");
  expect([pods.deadMs(), lists().length, api.logged]).toEqual([0, 1, []]);
});

test.each([
  ["410 inside a 200", (response) => response.end('{"type":"ERROR","object":{"code":410,"message":"too old"}}\n')],
  ["a plain 410", (response) => answer(response, 410)],
  ["a version from the future", (response) => answer(response, 504)],
  ["a line that is not JSON", (response) => response.write('{"data": hunter2\n') || true],
])("after %s, lists again and reports what vanished", async (_, fail) => {
  const { api, changes, watches } = await start(["kept", "gone", "reborn"]);
  api.intercept = ({ query }, response) => {
    if (!query.watch || watches().length > 1) return false;
    api.remove("pods", "gone", "a");
    api.remove("pods", "reborn", "a");
    api.put("pods", pod("reborn"));
    return fail(response);
  };
  await expect.poll(() => changes.slice(3)).toEqual(["-gone", "-reborn", "+reborn"]);
  expect(JSON.stringify(api.logged)).not.toContain("hunter2");
});

test("backs off while connections are refused, and while watches end at once", async () => {
  const { api, pods, watches } = await start([]);
  await expect.poll(() => watches().length).toBe(1);
  api.intercept = (_, response) => response.end();
  const accept = api.refuse();
  await expect.poll(() => api.logged.length).toBeGreaterThanOrEqual(2);
  await accept();

  await expect.poll(() => watches().length).toBeGreaterThanOrEqual(4);
  const [, first, , third] = watches();
  // After two failures or more, the next two waits are at least 200 ms and 400 ms.
  expect(third.at - first.at).toBeGreaterThan(550);
  expect(pods.deadMs()).toBeGreaterThan(0);
});

test("reads an event that arrives in pieces, cut inside a character", async () => {
  const { api, pods } = await start([]);
  const object = pod("one", { resourceVersion: "5", annotations: { user: "zoë" } });
  const line = Buffer.from(`${JSON.stringify({ type: "ADDED", object })}\n`);
  const cut = line.indexOf("ë") + 1;
  api.intercept = ({ query }, response) =>
    query.watch && response.write(line.subarray(0, cut), () => response.write(line.subarray(cut)));
  await expect.poll(() => pods.get("one", "a")?.metadata.annotations).toEqual({ user: "zoë" });
});

test("a listener that throws is logged and stops nothing", async () => {
  const { api, pods, changes } = await start(["one", "two"]);
  pods.onChange(() => {
    throw new Error("broken");
  });
  await pods.synced;
  expect(changes).toEqual(["+one", "+two"]);
  expect(api.logged[0]).toMatchObject({ event: "change_failed", name: "one", reason: "broken" });
});

test("reads its token again when the old one is refused", async () => {
  const { api, pods, changes } = await start([]);
  await pods.synced;
  api.rotateToken();
  api.cutConnections();
  api.put("pods", pod("later"));
  await expect.poll(() => changes).toEqual(["+later"]);
  expect(JSON.stringify(api.logged)).not.toContain("own token");
});
