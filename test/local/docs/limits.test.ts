// The generator reads values from the source, and must arrive at those that the program has.
import { expect, test } from "vitest";
import { MAX_BODY_BYTES } from "../../../dataplane/body/request-body.ts";
import { GREETING_MS } from "../../../dataplane/listeners/peek.ts";
import { MAX_STEPS } from "../../../lib/step-budget.ts";
import { LANES } from "../../../operator/api/limits/turns.ts";
import { page } from "./pages.ts";

test.each([
  ["A body or WebSocket message", `${MAX_BODY_BYTES / 2 ** 20} MiB`],
  ["The time for a request's head", `${GREETING_MS / 1000} s`],
  ["Steps for one request", MAX_STEPS.toLocaleString("en-US")],
  ["Event streams", `${LANES.callerStreams.atOnce} for a caller, ${LANES.partyStreams.atOnce} for a party`],
])("the limit on '%s' is given as %s", (limit, value) => {
  const rows = page("docs/reference/limits.md").text.split("\n");
  expect(rows.find((row) => row.startsWith(`| ${limit}`)).split(" | ")[1]).toBe(value);
});
