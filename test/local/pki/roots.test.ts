import { X509Certificate } from "node:crypto";
import { describe, expect, test } from "vitest";
import { createAuthority, DAY_MS } from "../../../lib/pki/authority.ts";
import { trustOf } from "../../../lib/pki/bundle.ts";
import { Roots } from "../../../lib/pki/roots.ts";
import { upkeep } from "../../../lib/pki/upkeep.ts";
import { CA_LABEL, NO_CA } from "../../../lib/sandbox/wiring.ts";
import { tunnel } from "../../support/client.ts";
import { egress, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";
import { accepts, acceptsContext } from "./handshake.ts";

const inDays = (days) => new Date(Date.now() + days * DAY_MS);
const yesterday = inDays(-1);
const generations = (roots) => roots.all.map(({ generation }) => generation);
const [nobody, everybody] = [() => false, () => true];

describe("rotation", () => {
  test("each sandbox gets leaves under the root of its label, and one with no label under a root that all have", async () => {
    const first = await Roots.create();
    const second = await Roots.read((await first.rotate()).text);
    const onlyNew = second.newest.certificate;
    expect(second.pem).toBe(first.pem + onlyNew);
    const verdicts = async (label) =>
      Promise.all([first.pem, onlyNew].map(async (ca) => acceptsContext(ca, await second.contextFor("a.test", label))));
    expect(await verdicts("1")).toEqual([true, false]);
    expect(await verdicts("2")).toEqual([false, true]);
    for (const label of [undefined, "3", "nonsense"]) expect(await verdicts(label)).toEqual([true, false]);
  });

  test("a root retires with its last sandbox, but not before a pod that was admitted under it can show", async () => {
    const roots = await (await (await Roots.create({}, yesterday)).rotate({}, yesterday)).rotate();
    expect(await roots.retire(everybody)).toBe(roots);
    expect(generations(await roots.retire(nobody))).toEqual([2, 3]);
    expect(generations(await roots.retire((generation) => generation === 1, inDays(1)))).toEqual([1, 3]);
    const retired = await roots.retire(nobody, inDays(1));
    expect(generations(retired)).toEqual([3]);
    expect(retired.text).not.toContain(JSON.stringify(roots.all[0].key));
    expect(await retired.retire(nobody, inDays(2))).toBe(retired);
  });

  test("after a rotation that nobody asked for, a caller that read the old root has 180 days, and its key has none", async () => {
    const source = { apiHosts: ["a.test"] };
    const first = await Roots.create({}, inDays(-4.1 * 365));
    const rotated = await upkeep(first, source, nobody, yesterday);
    expect((await upkeep(rotated, source, everybody)).text).toContain(JSON.stringify(first.newest.key));
    const early = await Roots.read((await upkeep(rotated, source, nobody)).text);
    expect(early.text).not.toContain(JSON.stringify(first.newest.key));
    expect([early.pem, generations(early)]).toEqual([rotated.pem, [2]]);
    expect(await upkeep(early, source, nobody, inDays(178))).toBe(early);
    const leaf = new X509Certificate((await early.issue(["a.test"])).cert);
    expect([leaf.ca, Date.parse(leaf.validTo) > +inDays(179)]).toEqual([false, true]);

    const again = await early.rotate();
    const late = await upkeep(early, source, nobody, inDays(180));
    const verdicts = (ca) =>
      Promise.all(
        [early, again, late, early.revoke()].map(async (roots) => accepts(ca, await roots.issue(["a.test"]))),
      );
    expect(await verdicts(first.pem)).toEqual([true, true, false, false]);
    expect(await verdicts(rotated.pem)).toEqual([true, true, true, true]);
    expect(late.pem).toBe(rotated.newest.certificate);
  });

  test("a name that the last leaf lacks is served under the new root, and without an API nothing of the old one stays", async () => {
    const rotated = await upkeep(await Roots.create({}, inDays(-4.1 * 365)), {}, nobody, yesterday);
    const retired = await upkeep(rotated, { apiHosts: ["b.test"] }, nobody);
    expect(await accepts(rotated.newest.certificate, await retired.issue(["a.test", "b.test"]))).toBe(true);
    // The release before reads the same list, and needs a key in each item.
    expect(JSON.parse(retired.text)).toMatchObject([{ generation: 2, key: rotated.newest.key }]);
    expect((await upkeep(rotated, {}, nobody)).pem).toBe(rotated.newest.certificate);
  });

  test("it happens by itself a year before the end, and an expired root goes although it has sandboxes", async () => {
    const roots = await Roots.create();
    expect(await upkeep(roots, {}, everybody, inDays(4 * 365 - 2))).toBe(roots);
    const rotated = await upkeep(roots, {}, everybody, inDays(4 * 365 + 3));
    expect(generations(rotated)).toEqual([1, 2]);
    expect(generations(await upkeep(rotated, {}, everybody, inDays(5 * 365 + 3)))).toEqual([2]);
  });

  test("a CA that expired while the gate was down is read, signs nothing, and is replaced", async () => {
    const expired = await Roots.read((await Roots.create({}, inDays(-6 * 365))).text);
    await expect(expired.contextFor("a.test", "1")).rejects.toThrow("expired at");
    const renewed = await upkeep(expired, {}, everybody);
    expect(generations(renewed)).toEqual([2]);
  });

  test("the user's CA is followed, and never replaced while it is the source", async () => {
    const [brought, renewed] = [await createAuthority(), await createAuthority()];
    const roots = await upkeep(await Roots.create(), { brought }, everybody);
    expect(roots.newest).toMatchObject({ generation: 2, brought: true, certificate: brought.certificate });
    expect(await upkeep(roots, { brought }, everybody, inDays(4.5 * 365))).toBe(roots);
    expect((await upkeep(roots, { brought: renewed }, everybody)).newest.certificate).toBe(renewed.certificate);
    expect((await upkeep(roots, {}, everybody)).newest).toMatchObject({ generation: 3, brought: false });
  });
});

test("a damaged CA is refused in words that hold none of it", async () => {
  const { text, newest } = await Roots.create();
  const [stored] = JSON.parse(text);
  const damaged = ["", "[]", "null", "[null]", "{}", text.slice(0, -40), text.replace('"key": "', '"key": x"')];
  for (const any of [...damaged, JSON.stringify([{ ...stored, since: "soon" }])]) {
    await expect(Roots.read(any)).rejects.toThrow(
      /^The CA cannot be used: its ca-roots.json is missing, cut short or damaged.$/,
    );
  }
  await expect(Roots.read(JSON.stringify([{ ...stored, key: newest.key.slice(0, 99) }]))).rejects.toThrow("its key");
});

test("the trust files are the same bytes each time, hold each certificate once, and hold no key", async () => {
  const roots = await Roots.create();
  const { certificate: upstream } = await createAuthority();
  const trust = trustOf(roots, [upstream, upstream]);
  expect(trustOf(await Roots.read(roots.text), [upstream, upstream])).toEqual(trust);
  expect(trust).toMatchObject({ ca: roots.pem, generation: "1", extra: expect.stringContaining(upstream) });
  expect(trust.bundle.split(upstream)).toEqual([roots.pem, expect.any(String)]);
  expect(trust.bundle.split("BEGIN CERTIFICATE").length).toBeGreaterThan(50);
  expect(Object.values(trust).join()).not.toContain("PRIVATE KEY");
});

test("in a pod without the CA an app's host is refused, and other hosts are spliced", async () => {
  const origin = await startOrigin();
  const origins = { "api.shop.test": origin, "a.test": origin };
  const gate = await startGate([...shop(), egress({ allow: [{ host: "*" }] })], { origins });
  gate.sandboxes.put({ ...gate.sandbox, labels: { [CA_LABEL]: NO_CA } });
  expect(await tunnel(gate, "api.shop.test:443")).toMatchObject({ status: 403, error: "destination_blocked" });
  expect((await tunnel(gate, "a.test:443")).status).toBe(200);
});
