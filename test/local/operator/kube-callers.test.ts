import { expect, test } from "vitest";
import { kubeCallers } from "../../../operator/api/kube-callers.ts";
import { answer, startFakeApi } from "../kube/fake-api.ts";

const user = { username: "ada", uid: "1", groups: ["finance"], extra: { scope: ["x"] } };
const decide = { namespace: "a", verb: "create", resource: "approvals/decision" } as const;

async function start(cacheMs?: number) {
  const api = await startFakeApi();
  const tokens = {
    good: { authenticated: true, audiences: ["tidegate"], user },
    "no-audience": { authenticated: true, user },
    "other-audience": { authenticated: true, audiences: ["https://kubernetes.default.svc"], user },
  };
  api.intercept = ({ body: { spec } }, response) => {
    const status = spec.token ? (tokens[spec.token] ?? {}) : { allowed: spec.resourceAttributes.namespace === "a" };
    return answer(response, 201, { status });
  };
  return { api, tokens, authenticate: kubeCallers(api.kube().client, cacheMs) };
}

test("asks who the caller is for the audience tidegate, and then what it may do", async () => {
  const { api, authenticate } = await start();
  const caller = await authenticate("good");
  expect(caller).toMatchObject({ name: "ada", groups: ["finance"] });
  expect([await caller.may(decide), await caller.may({ ...decide, namespace: "b" })]).toEqual([true, false]);
  const { username, ...identity } = user;
  const attributes = { ...decide, group: "tidegate.dev", resource: "approvals", subresource: "decision" };
  expect(api.calls.slice(0, 2).map(({ body }) => body.spec)).toEqual([
    { token: "good", audiences: ["tidegate"] },
    { user: username, ...identity, resourceAttributes: attributes },
  ]);
});

test.each(["bad", "no-audience", "other-audience"])("the token %s names nobody", async (token) => {
  expect(await (await start()).authenticate(token)).toBeUndefined();
});

test("callers share one review", async () => {
  const { api, authenticate } = await start(60_000);
  await Promise.all(Array.from({ length: 20 }, async () => (await authenticate("good")).may(decide)));
  expect(api.calls).toHaveLength(2);
});

test("a revoked token stops working", async () => {
  const { tokens, authenticate } = await start(50);
  expect(await authenticate("good")).toBeDefined();
  tokens.good = {};
  await expect.poll(() => authenticate("good")).toBeUndefined();
});

test("a refusal of our own token is not blamed on the caller, and is not remembered", async () => {
  const { api, authenticate } = await start(60_000);
  const { intercept } = api;
  api.intercept = (_, response) => answer(response, 401);
  await expect(authenticate("good")).rejects.toThrow("refused Tidegate's own token");

  api.intercept = intercept;
  api.rotateToken();
  expect(await authenticate("good")).toMatchObject({ name: "ada" });
});
