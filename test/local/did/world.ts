// Gates over one shared memory whose link a test can break, a mailbox, and a website.
import { onTestFinished, vi } from "vitest";
import { memoryCounts } from "../../../lib/leases/memory-counts.ts";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { DatabaseDown } from "../../../lib/store/database-down.ts";
import { send } from "../../support/client.ts";
import { egress, resource, secret, startGate, TOKEN } from "../../support/gate.ts";
import { ORIGIN_NAMES, originAuthority, startOrigin } from "../../support/origin.ts";
import { echoing } from "../../support/web-socket.ts";

export const MAIL = "https://gmail.googleapis.com/gmail/v1/users/me";
export const WEB = "https://a.test/";
export const GMAIL = [
  secret("gmail", { access_token: TOKEN }),
  resource("ExternalApp", "gmail", { provider: "gmail", credentials: { secretRef: { name: "gmail" } } }),
];
export const UNREAD = '!did("gmail.*")';
export const allow = (...rules) => egress({ allow: [{ preset: "apps" }, ...rules] });
export const CLOSING = [...GMAIL, allow({ host: "*", when: UNREAD })];
export const ASKING = [...GMAIL, allow({ host: "*", when: UNREAD }, { host: "*", policy: "ASK" })];
export const BECAUSE = /this agent read Gmail at \d\d:\d\d/;

export const readMail = (gate, options) => send(gate, `${MAIL}/messages/1`, options);
export const post = (gate, options) => send(gate, WEB, { method: "POST", body: "a secret", ...options });

export const onlyGets = ({ method }, response) => method === "GET" && response.end();

const leaf = await issueLeaf(originAuthority, [...ORIGIN_NAMES, "gmail.googleapis.com"]);

/** Moves the wall clock and no timer, which is what a process finds when it has been paused. */
export function leap(ms) {
  const { now } = Date;
  Date.now = () => now() + ms;
  onTestFinished(() => {
    Date.now = now;
  });
}

export async function startWorld(resources, { answer, streaming, ...options } = {}) {
  const origin = echoing(await startOrigin(answer, { ...leaf, protocol: "https", streaming }));
  const plain = echoing(await startOrigin(answer, { protocol: "http", streaming }));
  const hosts = ["gmail.googleapis.com", "a.test", "api.shop.test", "mcp.crm.test"];
  const origins = { ...Object.fromEntries(hosts.map((host) => [host, origin])), "b.test": plain };
  const world = { origin, plain, gates: [], rewoundAt: 0, listeners: new Set() };
  world.rewind = () => {
    world.counts = memoryCounts(() => Date.now());
  };
  world.rewind();
  /** With `link.down` a replica's queries fail, and after `link.hang` they wait until its result is called. */
  world.join = async () => {
    const link = { down: false, hung: undefined, queries: 0 };
    link.hang = () => {
      let release = () => {};
      link.hung = new Promise((resolve) => (release = resolve));
      return release;
    };
    async function reach() {
      link.queries++;
      await link.hung;
      if (link.down) throw link.error ?? new DatabaseDown("cut off");
      return world.counts;
    }
    const counts = {
      read: async (ids) => ({ ...(await (await reach()).read(ids)), rewoundAt: world.rewoundAt }),
      write: async (changes) => (await reach()).write(changes),
      wake(id) {
        for (const listener of world.listeners) listener(id);
      },
      onWake: (listener) => world.listeners.add(listener) && (() => world.listeners.delete(listener)),
    };
    const gate = await startGate(resources, { origins, counts, twin: world.gates[0], ...options });
    world.gates.push(Object.assign(gate, { link }));
    return gate;
  };
  world.gate = await world.join();
  world.sentTo = (host) => origin.requests.filter(({ headers }) => headers.host === host);
  return world;
}

export const pending = (gate) =>
  vi.waitFor(async () => (await gate.approvals("pending"))[0] ?? Promise.reject(new Error("nothing is asked")), 20_000);
