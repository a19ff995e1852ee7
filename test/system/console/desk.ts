// A gate and its API in the test's process, with the built console in front of them.
import { expect, onTestFinished } from "vitest";
import { issueLink } from "../../../lib/sign-in/sign-ins.ts";
import { startApi } from "../../../operator/api/server.ts";
import { adminToken } from "../../../operator/api/token-callers.ts";
import { send } from "../../support/client.ts";
import { compile, sandbox, shop, startGate } from "../../support/gate.ts";
import { startOrigin } from "../../support/origin.ts";

export const ADMIN = "the-admins-token";

export const button = (page, name: string) => page.getByRole("button", { name, exact: true });
export const sees = (page, text: string | RegExp, within = "body") =>
  page.locator(within).getByText(text).first().waitFor();

/** The shop in two namespaces, each with a sandbox called "agent". */
const SHOPS = ["team-a", "team-b"].flatMap((namespace) =>
  shop().map((one) => ({ ...one, metadata: { ...one.metadata, namespace } })),
);
const ADDRESSES = { "team-a": "127.0.0.1", "team-b": "127.0.0.2" };

export async function startDesk(resources = SHOPS, { hosts = ["api.shop.test"], origin: given, ...options } = {}) {
  const origin = given ?? (await startOrigin());
  const origins = Object.fromEntries(hosts.map((host) => [host, origin]));
  const gate = await startGate(resources, { asks: true, origins, ...options });
  gate.sandboxes.put(sandbox({ namespace: "team-b", addresses: [ADDRESSES["team-b"]] }));
  const { cluster, namespaces } = compile(resources, options);
  const tenants = namespaces.map((config) => ({ ...config, uid: gate.uidOf(config.name) }));
  const api = await startApi({
    listen: { host: "127.0.0.1", port: 0 },
    store: gate.store,
    authenticate: adminToken(ADMIN, []),
    namespaces: () => tenants,
    configOf: ({ uid }) => tenants.find((tenant) => tenant.uid === uid),
    sandboxes: { find: async () => [], owners: async () => [], sendsFrom: () => false, cluster: () => cluster },
    keepAliveMs: 500,
  });
  onTestFinished(() => api.close());
  const url = `http://127.0.0.1:${api.address.port}`;
  const link = async (identity = { via: "token", token: ADMIN }) => (await issueLink(gate.store, url, identity)).url;
  const asked = () => gate.lines.filter(({ event }) => event === "approval_requested");

  /** Resolves once the request waits. */
  async function ask(address: string, { namespace = "team-a", ...request } = {}) {
    const before = asked().length;
    const reply = send(gate, address, { method: "POST", from: ADDRESSES[namespace], ...request });
    reply.catch(() => {});
    await expect.poll(asked).toHaveLength(before + 1);
    const id = asked().at(-1).approval;
    return { id, reply, card: `${url}/approvals/${namespace}/${id}` };
  }

  return {
    ...{ gate, origin, api, url, tenants, link, ask },
    refund: (note: string, namespace = "team-a") =>
      ask("https://api.shop.test/v1/orders/7/refund", { namespace, json: { note } }),
    /** The notes of the refunds that have reached the shop. */
    refunded: () => origin.requests.map(({ body }) => JSON.parse(body).note),
    async signIn(page, identity?) {
      await page.goto(await link(identity));
      await button(page, "Sign in").click();
      await sees(page, "Live", ".connection");
      return page;
    },
  };
}
