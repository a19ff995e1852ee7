import { expect, test } from "vitest";
import { Election } from "../../../lib/kube/election.ts";
import { answer, startFakeApi } from "./fake-api.ts";

function candidate(api, identity: string, leaseSeconds = 3) {
  const stop = new AbortController();
  const terms: AbortSignal[] = [];
  const options = { namespace: "gate", name: "lease", identity, leaseSeconds, lead: (term) => terms.push(term) };
  const election = new Election(api.kube(stop.signal), options);
  return { election, terms, stop: () => stop.abort(), leads: () => terms.some(({ aborted }) => !aborted) };
}

const lease = (api) => api.get("leases", "lease", "gate")?.spec;

test("of several that start together one leads, and its times have six fractional digits", async () => {
  const api = await startFakeApi();
  const all = ["a", "b", "c"].map((name) => candidate(api, name, 8));
  await expect.poll(() => api.calls.filter(({ method }) => method === "PUT").length).toBeGreaterThan(0);
  expect(all.flatMap(({ terms }) => terms)).toHaveLength(1);
  const micro = expect.stringMatching(/:\d\d\.\d{6}Z$/);
  expect(lease(api)).toMatchObject({ acquireTime: micro, renewTime: micro, leaseTransitions: 0 });
});

test("a leader that stops hands the lease back", async () => {
  const api = await startFakeApi();
  const first = candidate(api, "first", 600);
  await expect.poll(first.leads).toBe(true);
  first.stop();
  await first.election.ended;
  expect(first.leads()).toBe(false);

  await expect.poll(candidate(api, "second", 600).leads).toBe(true);
  expect(lease(api)).toMatchObject({ holderIdentity: "second", leaseTransitions: 1 });
});

test("a leader whose renewals hang stops before the next one starts", async () => {
  const api = await startFakeApi();
  const first = candidate(api, "first");
  await expect.poll(first.leads).toBe(true);
  let overlapped = false;
  api.intercept = ({ body }) => {
    if (body?.spec.holderIdentity === "second") overlapped ||= first.leads();
    return body?.spec.holderIdentity === "first";
  };
  await expect.poll(candidate(api, "second").leads).toBe(true);
  expect(overlapped).toBe(false);
});

test("a holder's clock does not matter", async () => {
  const api = await startFakeApi();
  const spec = { holderIdentity: "other", leaseDurationSeconds: 600, renewTime: "2001-01-01T00:00:00.000000Z" };
  api.put("leases", { metadata: { namespace: "gate", name: "lease" }, spec });
  const ours = candidate(api, "ours");
  await expect.poll(() => api.calls.length).toBeGreaterThan(2);
  expect(ours.terms).toEqual([]);
});

test("a failing election shows in health until it works", async () => {
  const api = await startFakeApi();
  api.intercept = ({ body }, response) => body && answer(response, 400, { message: "cannot parse renewTime" });
  const { election, leads } = candidate(api, "a", 2);
  expect(election.failure()).toBeUndefined();
  await expect.poll(() => election.failure()).toContain("cannot parse renewTime");

  api.intercept = () => false;
  await expect.poll(() => [leads(), election.failure()]).toEqual([true, undefined]);
});
