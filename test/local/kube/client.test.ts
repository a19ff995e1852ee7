import { expect, test } from "vitest";
import { LIST_LIMIT, TooLarge } from "../../../lib/kube/client.ts";
import { PODS, SECRETS } from "../../../lib/kube/objects.ts";
import { answer, startFakeApi } from "./fake-api.ts";

const object = (name, more = {}) => ({ metadata: { namespace: "a", name: `${name}` }, ...more });

test("a 429 is tried again after Retry-After, unless that is past the call's deadline", async () => {
  const api = await startFakeApi();
  const { client } = api.kube();
  api.intercept = (_, response) => api.calls.length === 1 && answer(response.setHeader("retry-after", "1"), 429);
  await client.create(PODS, object("one"));
  expect(api.calls[1].at - api.calls[0].at).toBeGreaterThan(990);
  expect(api.all("pods")).toHaveLength(1);

  api.intercept = (_, response) => answer(response.setHeader("retry-after", "60"), 429);
  await expect(client.list(PODS)).rejects.toThrow("answered 429");
  expect(api.calls).toHaveLength(3);
});

test("when a kept connection is reset, a read is repeated and a write is not", async () => {
  const api = await startFakeApi();
  const { client } = api.kube();
  await client.list(PODS);
  api.intercept = (_, response) => api.calls.length % 2 === 0 && response.destroy();
  expect(await client.list(PODS)).toEqual([]);
  await expect(client.create(PODS, object("one"))).rejects.toMatchObject({ code: "ECONNRESET" });
  expect(api.calls).toHaveLength(4);
});

test("large objects come in short pages, and a list stops at its limit", async () => {
  const api = await startFakeApi();
  const { client } = api.kube();
  const add = (name) => api.put("secrets", object(name, { data: { filler: "x".repeat(1_000_000) } }));
  for (let index = 0; index < 6; index++) add(index);
  expect(await client.list(SECRETS, "a")).toHaveLength(6);
  expect(api.calls.map(({ query }) => query.limit)).toEqual(["250", "32", "4", "4"]);
  for (let index = 6; index < 9; index++) add(index);
  await expect(client.list(SECRETS, "a")).rejects.toThrow(TooLarge);

  for (let index = 0; index < 2 * LIST_LIMIT.objects; index++) api.put("pods", object(index));
  api.calls.length = 0;
  await expect(client.list(PODS, "a")).rejects.toThrow("more than 2000 objects");
  expect(api.calls).toHaveLength(9);
});

test("an answer that is not JSON is not quoted", async () => {
  const api = await startFakeApi();
  api.intercept = (_, response) => response.end('{"data": hunter2');
  await expect(api.kube().client.list(SECRETS)).rejects.toThrow(/^The answer .* is not JSON\.$/);
});

test("a client sends nothing after its term", async () => {
  const api = await startFakeApi();
  const client = api.kube().client.until(AbortSignal.abort());
  await expect(client.create(PODS, object("late"))).rejects.toThrow("aborted");
  expect(api.calls).toEqual([]);
});
