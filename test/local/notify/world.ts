// Approvals, notifiers and stand-in receivers on loopback. The dialer records each dial, and makes none that leaves loopback.
import { randomBytes } from "node:crypto";
import { sql } from "kysely";
import { expect, onTestFinished } from "vitest";
import { readChannels } from "../../../lib/notify/channel.ts";
import { startNotifier } from "../../../operator/notifications/notifier.ts";
import { compile } from "../../support/gate.ts";
import { originDialer, startOrigin } from "../../support/origin.ts";
import { createWorld } from "../approvals/suite/world.ts";

export const newKey = () => `whsec_${randomBytes(32).toString("base64")}`;
export const KEY = newKey();

export const channel = (kind, data, namespace = "team-a", name = kind) => ({
  namespace,
  name,
  labels: { "tidegate.dev/notify": kind },
  data,
});
export const webhook = (path = "/hook", namespace = "team-a", data = {}) =>
  channel("webhook", { url: `https://a.test${path}`, secret: KEY, ...data }, namespace, `hook${path.slice(1)}`);

export async function notifyingWorld(backend, secrets, { answer, dns = {}, resources = [] } = {}) {
  await sql`delete from approvals`.execute(backend[0].db);
  const w = await createWorld(backend);
  const receiver = await startOrigin(answer, { protocol: "https" });
  const dials = [];
  const recorded =
    (dial) =>
    (route, ...rest) => {
      dials.push(...route.addresses);
      const local = route.addresses.every((address) => address === "127.0.0.1");
      return local ? dial(route, ...rest) : Promise.reject(Object.assign(new Error(), { code: "ENETUNREACH" }));
    };
  const { cluster } = compile(resources);
  const state = { secrets, complaints: [] };
  function notifyFrom(replica = 0) {
    const notifier = startNotifier({
      store: w.stores[replica],
      channels: () =>
        readChannels(state.secrets, "platform", (name) => w.tenants.find((one) => one.name === name)).channels,
      consoleUrl: "https://gate.example.com",
      cluster: () => cluster,
      forbidden: () => [],
      failed: ({ name }, why) => state.complaints.push(`${name}: ${why}`),
      outbound: {
        dialer: { tcp: recorded(originDialer.tcp), tls: recorded(originDialer.tls) },
        resolve: async (name) => dns[name] ?? Promise.reject(Object.assign(new Error(), { code: "ENOTFOUND" })),
        connectTo: [{ host: "a.test", toHost: "127.0.0.1", toPort: receiver.port }],
      },
    });
    onTestFinished(() => notifier.close());
    return notifier;
  }
  const queued = async () =>
    (await sql`select *, due_at - now() > '100 s' as far from notifications`.execute(w.store.db)).rows;
  const unsent = async () =>
    (await sql`select from approvals_to_notify`.execute(w.store.db)).rows.length + (await queued()).length;
  return {
    ...{ ...w, state, receiver, dials, startNotifier: notifyFrom, queued },
    received: (path) =>
      receiver.requests.filter(({ url }) => !path || url === path).map(({ body }) => JSON.parse(body)),
    events: (event) => w.logged.filter((line) => line.event === `notification_${event}`),
    settled: () => expect.poll(unsent).toBe(0),
    /** Makes every retry due, as if its time had come. */
    async hurry() {
      await sql`update notifications set due_at = now()`.execute(w.store.db);
      w.store.bus.publish("namespace-approvals", "");
    },
  };
}
