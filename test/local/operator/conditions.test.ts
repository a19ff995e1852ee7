import { expect, test } from "vitest";
import { statusOf } from "../../../operator/controllers/conditions.ts";

const finding = (severity, message = severity) => ({ severity, reason: `R-${severity}`, path: ["spec", 0], message });
const fresh = { metadata: { name: "shop", generation: 3 } };
const [earlier, later] = [new Date("2026-01-01T00:00:00.123Z"), new Date("2026-01-02T00:00:00Z")];
const served = { ...fresh, status: statusOf(fresh, { findings: [] }, earlier) };
const brief = ({ conditions }) => conditions.map(({ type, status, reason }) => `${type}=${status} ${reason}`).join();

test.each([
  [fresh, [], undefined, "Ready=True Served"],
  [fresh, [], "behind", "Ready=False RollingOut"],
  [served, [], "behind", "Ready=True Served"],
  [{ ...served, metadata: { name: "shop", generation: 4 } }, [], "behind", "Ready=False RollingOut"],
  [fresh, ["notice"], undefined, "Ready=True R-notice"],
  [served, ["notice", "waiting"], undefined, "Ready=False R-waiting"],
  [served, ["waiting", "invalid"], "behind", "Ready=False R-invalid,Stalled=True R-invalid"],
])("conditions, case %#", (resource, severities, unserved, expected) => {
  const findings = severities.map((severity) => finding(severity));
  expect(brief(statusOf(resource, { findings, unserved }, later))).toBe(expected);
});

test("the transition time moves only when the status does", () => {
  const time = (findings) => statusOf(served, { findings }, later).conditions[0].lastTransitionTime;
  expect([time([finding("notice")]), time([finding("waiting")])]).toEqual([
    "2026-01-01T00:00:00Z",
    "2026-01-02T00:00:00Z",
  ]);
});

test("a message names its fields, and stays short and well formed", () => {
  const message = (findings) => statusOf(fresh, { findings }, later).conditions[0].message;
  expect(message(Array(7).fill(finding("invalid")))).toMatch(/^(spec\[0\]: invalid\n){5}And 2 more/);
  expect(message([finding("invalid", "😀".repeat(5000))])).toMatch(/^spec\[0\]: (😀){1014}…$/u);
});
