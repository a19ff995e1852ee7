import { expect, onTestFinished, test } from "vitest";
import { serveStartGate } from "../../../dataplane/cluster/start-gate.ts";
import { Limits } from "../../../dataplane/limits/limits.ts";
import { sizesFor, thisMachine } from "../../../dataplane/limits/sizes.ts";
import { Metrics } from "../../../lib/metrics/metrics.ts";
import { SandboxIndex } from "../../../lib/sandbox/sandbox-index.ts";

const box = (uid) => ({ uid, namespace: "a", id: uid, labels: {}, addresses: ["127.0.0.1"], terminating: false });
const pod = (name, podIP, status = "True") => ({
  metadata: { name },
  status: { podIP, conditions: [{ type: "Ready", status }] },
});

async function replica(host, port, pods, uid) {
  const state = { sandboxes: new SandboxIndex(), configured: true };
  state.sandboxes.put(box(uid));
  const configuration = { policySet: () => state.configured };
  const gate = await serveStartGate({
    limits: new Limits(sizesFor(thisMachine()), state.sandboxes, new Metrics()),
    listen: { host, port },
    sandboxes: state.sandboxes,
    configuration,
    replicas: { all: () => pods },
  });
  onTestFinished(gate.close);
  return Object.assign(state, gate);
}

async function ask({ port }, uid) {
  const response = await fetch(`http://127.0.0.1:${port}/start/${uid}`);
  return `${response.status} ${await response.text()}`;
}

test("a pod starts once every ready replica takes its address for it, and serves its namespace", async () => {
  const pods = [pod("one", "127.0.0.1"), pod("two", "127.0.0.2")];
  const one = await replica("127.0.0.1", 0, pods, "new");
  const two = await replica("127.0.0.2", one.port, pods, "old");
  expect(await ask(one, "old")).toMatch(/^503 The address 127.0.0.1 is not known/);
  expect(await ask(one, "new")).toMatch(/^503 Replica two: The address/);

  two.sandboxes.remove("old");
  two.sandboxes.put(box("new"));
  two.configured = false;
  expect(await ask(one, "new")).toBe("503 Replica two: The namespace is not configured yet.");
  two.configured = true;
  expect(await ask(one, "new")).toBe("200 ok");
});

test("a pod that is stuck terminating never gets back an address that it has yielded", () => {
  const sandboxes = new SandboxIndex();
  const leaving = (uid) => sandboxes.put({ ...box(uid), terminating: true });
  const owner = () => sandboxes.identify("127.0.0.1");
  leaving("stuck");
  expect(owner()).toMatchObject({ sandbox: { uid: "stuck" } });
  sandboxes.put(box("new"));
  leaving("new");
  leaving("stuck");
  expect(owner()).toMatchObject({ sandbox: { uid: "new" } });
  // After a forced deletion its processes run on for a moment.
  sandboxes.remove("new");
  expect(owner()).toEqual({ kind: "unknown" });
});

test("a replica that is not ready, or has stopped listening, holds nobody up", async () => {
  const pods = [pod("unready", "127.0.0.2", "False"), pod("stopped", "127.0.0.3")];
  const one = await replica("127.0.0.1", 0, pods, "new");
  await replica("127.0.0.2", one.port, pods, "old");
  (await replica("127.0.0.3", one.port, pods, "old")).close();
  expect(await ask(one, "new")).toBe("200 ok");
});
