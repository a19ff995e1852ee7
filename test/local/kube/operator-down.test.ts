import { expect, test } from "vitest";
import { OPERATOR_LEASE, watchOperator } from "../../../lib/kube/operator-down.ts";
import { startFakeApi } from "./fake-api.ts";

test("Ready becomes Unknown once the Lease stands still, and a fault stays as it is", async () => {
  const api = await startFakeApi();
  const put = (name, status, reason) =>
    api.put("externalapps", {
      metadata: { namespace: "a", name },
      status: { conditions: [{ type: "Ready", status, reason }] },
    });
  const reasons = () => api.all("externalapps").map(({ status }) => status.conditions[0].reason);
  put("shop", "True", "Served");
  put("crm", "False", "SecretMissing");
  let renewals = 0;
  api.intercept = ({ plural }) => {
    if (plural === "leases")
      api.put(plural, { metadata: { namespace: "gate", name: OPERATOR_LEASE }, spec: renewals++ });
  };
  watchOperator(api.kube(), "gate", 120);
  await expect.poll(() => renewals).toBeGreaterThan(30);
  expect(reasons()).toEqual(["Served", "SecretMissing"]);

  api.intercept = () => false;
  await expect.poll(reasons).toEqual(["OperatorDown", "SecretMissing"]);
  expect(api.get("externalapps", "shop", "a").status.conditions[0].status).toBe("Unknown");
});
