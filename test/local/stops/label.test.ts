// The webhook's part in the stop label.
import { expect, test } from "vitest";
import { ANNOTATIONS } from "../../../crds/names.ts";
import { runsSandbox } from "../../../operator/api/kube-callers.ts";
import { validate } from "../../../operator/webhook/pods.ts";
import { callerOf, RIGHTS, startWorld } from "./world.ts";

const OWN = "system:serviceaccount:team-a:agent";
const PLAIN = { app: "agent" };
const STOPPED = { ...PLAIN, "tidegate.dev/stop": "true" };

async function setUp() {
  const w = await startWorld();
  const pods = { call: async ({ query }) => ({ items: query.fieldSelector.endsWith("=agent") ? [{}] : [] }) };
  const stops = {
    store: w.store,
    tenants: { get: (name) => w.namespaces.find((any) => any.name === name) },
    keys: ANNOTATIONS,
    callerOf: async (user) => callerOf(JSON.parse(user).username, user.includes(OWN) ? RIGHTS.platform : undefined),
    isSandbox: (name) => runsSandbox(pods, "", name),
  };
  const annotations = { [ANNOTATIONS.sandboxId]: "agent", [ANNOTATIONS.stopReason]: "it loops" };
  const pod = (labels) => ({ metadata: { name: "pod-0", namespace: "team-a", uid: "u", labels, annotations } });
  // It has no client, so a stop that read anything from the cluster would fail.
  const relabel = (username, from, to, more) =>
    validate(
      { stops },
      { namespace: "team-a", userInfo: { username }, oldObject: pod(from), object: pod(to), ...more },
    );
  return { ...w, relabel, admission: stops };
}

test("whoever may label a pod stops it under their name, and removing the label takes the right to resume", async () => {
  const w = await setUp();
  expect(await w.relabel("editor", PLAIN, STOPPED, { dryRun: true })).toEqual({});
  expect(await w.stops()).toEqual([]);
  expect(await w.relabel("editor", PLAIN, STOPPED)).toEqual({});
  expect((await w.relabel("editor", STOPPED, PLAIN)).refusals).toEqual([
    expect.stringContaining("editor may not resume"),
  ]);
  expect((await w.relabel(OWN, STOPPED, PLAIN)).refusals).toEqual([expect.stringContaining("A sandbox runs as")]);
  await w.relabel(OWN, STOPPED, { ...PLAIN, "tidegate.dev/stop": "false" });
  await w.relabel("tenant", STOPPED, PLAIN, { dryRun: true });
  expect(await w.stops()).toMatchObject([{ name: "agent", via: "label", by: "editor", reason: "it loops" }]);
  expect(await w.relabel("tenant", STOPPED, PLAIN)).toEqual({});
  expect(await w.stops()).toEqual([]);
  expect(await w.audit("result=stop")).toMatchObject([
    { event: "resume", decidedBy: "tenant", detail: "label" },
    { event: "stop", decidedBy: "editor", decisionReason: "it loops", detail: "label", sandbox: "agent" },
  ]);
});

test("a tenant cannot remove the platform's label, nor lift another stop by setting and removing its own", async () => {
  const w = await setUp();
  await w.stop({ sandbox: "agent" }, "platform");
  await w.relabel("tenant", PLAIN, STOPPED);
  expect(await w.relabel("tenant", STOPPED, PLAIN)).toEqual({ warnings: [expect.stringContaining("another stop")] });
  await w.relabel("platform", PLAIN, STOPPED);
  expect((await w.relabel("tenant", STOPPED, PLAIN)).refusals).toEqual([expect.stringContaining("for the platform")]);
  expect(await w.stops()).toMatchObject([{ via: "label" }, { via: "api" }]);
});

test("while the database is down, the label can be set and not removed", async () => {
  const w = await setUp();
  const down = () => {
    throw new Error("no database");
  };
  w.admission.store = { ...w.store, db: { transaction: down, selectFrom: down } };
  expect(await w.relabel("tenant", PLAIN, STOPPED)).toEqual({ warnings: [expect.stringContaining("is stopped")] });
  expect(w.gate.lines).toContainEqual(expect.objectContaining({ event: "stop_unrecorded", by: "tenant" }));
  await expect(w.relabel("tenant", STOPPED, PLAIN)).rejects.toThrow("no database");
});
