import { expect, onTestFinished, test, vi } from "vitest";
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
  const { api, kube, pods, changes, watches } = await start([], { watchSeconds: 1 });
  await pods.synced;
  api.intercept = (_, response) =>
    api.logged.length === 0 ? (response.flushHeaders() ?? true) : answer(response, 503);
  await expect.poll(() => api.logged.length).toBeGreaterThan(1);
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
  api.intercept = ({ query }, response) => query.watch && response.end();
  const accept = api.refuse();
  await expect.poll(() => api.logged.length).toBeGreaterThanOrEqual(2);
  await accept();

  await expect.poll(() => watches().length).toBeGreaterThanOrEqual(4);
  const [, first, , third] = watches();
  // After two failures or more, the next two waits are at least 200 ms and 400 ms.
  expect(third.at - first.at).toBeGreaterThan(550);
  await expect.poll(() => pods.deadMs()).toBeGreaterThan(0);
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

test("a watch outlives the deadline of an ordinary call", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { api, pods, watches } = await start([], { watchSeconds: 120 });
  const opened = new Promise((resolve) => {
    api.intercept = ({ query }) => void (query.watch && resolve(0));
  });
  await opened;
  for (const name of ["after-40-s", "after-80-s"]) {
    vi.advanceTimersByTime(40_000);
    await new Promise((resolve) => {
      pods.onChange(resolve);
      api.put("pods", pod(name));
    });
  }
  expect([watches().length, api.logged]).toEqual([1, []]);
});

test("a list whose continue token expires starts again, and nothing of the first try is kept", async () => {
  const { api, pods, changes } = await start(Array.from({ length: 300 }, (_, index) => `p${index}`));
  api.intercept = ({ query }, response) => {
    if (!query.continue || !api.get("pods", "p0", "a")) return false;
    api.remove("pods", "p0", "a");
    return answer(response, 410);
  };
  await pods.synced;
  expect([pods.all().length, changes.includes("+p0")]).toEqual([299, false]);
});

test("lists again after a lost connection, since the server may be back with a restored etcd", async () => {
  const { api, changes, watches } = await start(["kept", "lost"]);
  await expect.poll(() => watches().length).toBe(1);
  // Such a server accepts a watch from a version that it has not reached, and says nothing.
  api.intercept = ({ query }, response) => query.watch && (response.flushHeaders() ?? true);
  api.cutConnections();
  api.remove("pods", "lost", "a");
  await expect.poll(() => changes).toEqual(["+kept", "+lost", "-lost"]);
});

test("one namespace fills only its own share of the cache", async () => {
  const { api, pods } = await start(
    Array.from({ length: 50 }, (_, index) => `p${index}`),
    { namespaceBytes: 1000 },
  );
  await pods.synced;
  api.put("pods", pod("p0", { labels: { grown: "x".repeat(1000) } }));
  api.put("pods", pod("other", { namespace: "b" }));
  await expect.poll(() => pods.in("b")).toHaveLength(1);
  expect(pods.get("p0", "a")).toBeUndefined();
  expect(pods.in("a").length).toBeGreaterThan(3);
  expect(JSON.stringify(pods.in("a")).length).toBeLessThan(1000);
  expect(api.logged[0]).toMatchObject({ event: "object_ignored", namespace: "a" });
});
