import { expect, test } from "vitest";
import { outlast } from "../../../cli/roles/outlast.ts";
import { createLog } from "../../../lib/log.ts";

test.each([
  ["is full", "53300", "started"],
  ["has become a standby", "25006", "started"],
  ["refuses the password", "28P01", "Cannot use the database."],
])("a start while PostgreSQL %s", async (_, code, outcome) => {
  const failures = [new Error("Cannot use the database.", { cause: Object.assign(new Error(), { code }) })];
  const step = async () => (failures.length > 0 ? Promise.reject(failures.pop()) : "started");
  expect(await outlast(createLog({ write() {} }), "PostgreSQL", step).catch(({ message }) => message)).toBe(outcome);
});
