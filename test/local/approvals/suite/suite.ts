import { describe } from "vitest";
import { coveredTests } from "./covered.ts";
import { decisionTests } from "./decisions.ts";
import { eventTests } from "./events.ts";
import { grantTests } from "./grants.ts";
import { outcomeTests } from "./outcomes.ts";
import { raceTests } from "./races.ts";
import { resourceTests } from "./resources.ts";
import { retryTests } from "./retries.ts";
import { sessionTests } from "./sessions.ts";
import { stopTests } from "./stops.ts";
import { storeTests } from "./store.ts";
import { tenantTests } from "./tenants.ts";
import { type Backend, createWorld, type World } from "./world.ts";

export type NewWorld = (options?: { deaf?: boolean }) => Promise<World>;

/** What must hold on every backend. `scale` shrinks the crowds of the races. */
export function storeSuite(backend: () => Backend, scale = 1) {
  const newWorld: NewWorld = (options) => createWorld(backend(), options);
  describe("store", () => storeTests(newWorld));
  describe("decisions", () => decisionTests(newWorld));
  describe("retries and cancellation", () => retryTests(newWorld));
  describe("races", () => raceTests(newWorld, scale));
  describe("grants", () => grantTests(newWorld));
  describe("requests that are covered", () => coveredTests(newWorld));
  describe("resources and revocation", () => resourceTests(newWorld));
  describe("outcomes", () => outcomeTests(newWorld));
  describe("sessions", () => sessionTests(newWorld));
  describe("stops", () => stopTests(newWorld, scale));
  describe("tenants", () => tenantTests(newWorld));
  describe("events", () => eventTests(newWorld));
}
