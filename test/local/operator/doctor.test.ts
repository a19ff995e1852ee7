import { expect, test } from "vitest";
import { checkTargets, statusFaults } from "../../../cli/doctor/apps.ts";

const viewOf = (target) => ({
  targets: [{ kind: "ExternalApp", name: "shop", connection: "organization", blockedUrls: [], ...target }],
});

test.each([
  [{ connection: "closed" }, "is closed"],
  [{ connection: "broken" }, "is broken"],
  [{ connection: "not_connected" }, "has no credential"],
  [{ blockedUrls: ["https://api.shop.test/*"] }, "blocked by the EgressPolicy at https://api.shop.test/*"],
])("doctor fails an app with %o", (target, reason) => {
  expect(() => checkTargets(viewOf(target))).toThrow(reason);
});

test("doctor fails a status that is stale, unknown or unreachable, but not every notice", () => {
  const faults = (status, reason, observedGeneration = 2) => {
    const conditions = [{ type: "Ready", status, reason, observedGeneration, message: "why" }];
    return statusFaults([{ kind: "ExternalApp", metadata: { name: "shop", generation: 2 }, status: { conditions } }]);
  };
  expect([faults("True", "Served"), faults("True", "UrlOverlap")]).toEqual([[], []]);
  expect(
    [faults("True", "Served", 1), faults("Unknown", "OperatorDown"), faults("True", "Unreachable")].flat(),
  ).toEqual([
    'ExternalApp "shop": no operator has seen it as it is.',
    'ExternalApp "shop" is OperatorDown: why',
    'ExternalApp "shop" is Unreachable: why',
  ]);
});
