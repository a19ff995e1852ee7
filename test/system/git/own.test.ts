// A sandbox's pushes land on any replica.
import { expect, test, vi } from "vitest";
import { forge, forgePolicy } from "../../support/apps.ts";
import { sandbox, startGate } from "../../support/gate.ts";
import { setUp } from "./repositories.ts";

vi.setConfig({ testTimeout: 180_000 });

test("a branch is its creator's own on another replica, and no other sandbox's", async () => {
  const rules = [
    { action: "git.push", policy: "ALWAYS", when: "git.own" },
    { action: "git.push", policy: "DENY" },
  ];
  const { gate, origin, git, commit, refs } = await setUp({ rules });
  const origins = { "git.test": origin };
  const replica = await startGate([...forge(), forgePolicy(rules)], { origins, asks: true, twin: gate });
  const push = ({ port }, ref) => git("-c", `http.proxy=http://127.0.0.1:${port}`, "push", "origin", `HEAD:${ref}`);
  expect(await push(gate, "refs/heads/mine")).toMatchObject({ status: 0 });
  const stored = gate.store.db.selectFrom("counts").select("key").where("namespace_uid", "=", gate.uidOf());
  await expect.poll(() => stored.execute()).toHaveLength(1);

  const head = await commit();
  expect(await push(replica, "mine")).toMatchObject({ status: 0 });
  expect(await push(replica, "main")).toMatchObject({ status: 1, err: expect.stringContaining("denied") });
  replica.sandboxes.remove(gate.sandbox.uid);
  replica.sandboxes.put(sandbox({ uid: "another" }));
  await commit();
  expect(await push(replica, "mine")).toMatchObject({ status: 1, err: expect.stringContaining("denied") });
  expect((await refs()).mine).toBe(head);
});
