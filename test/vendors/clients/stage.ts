// A provider behind the real gate, with each of its real host names mapped to one origin on loopback.
import { fetch as fetchWith, ProxyAgent } from "undici";
import { expect, onTestFinished } from "vitest";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { CATALOGS } from "../../../lib/policy/match/catalog.ts";
import { gateAuthority, policy, resource, secret, startGate, TOKEN } from "../../support/gate.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";

export const PLACEHOLDER = "replaced_by_egress_proxy";

/** `answer` gives the JSON for a request. The policy denies `deny`, and leaves the rest to the catalog. */
export async function stage(provider, { deny, answer, header = ["authorization", `Bearer ${TOKEN}`] }) {
  const { urls, git } = CATALOGS.get(provider);
  const hosts = [...new Set([...urls, ...(git?.urls ?? [])].map((url) => new URL(url).host))];
  const origin = await startOrigin(
    (seen, response) =>
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer(seen))),
    await issueLeaf(originAuthority, hosts),
  );
  const rules = deny.map((action) => ({ action, policy: "DENY" }));
  const gate = await startGate(
    [
      secret("token", { access_token: TOKEN }),
      resource("ExternalApp", provider, { provider, credentials: { secretRef: { name: "token" } } }),
      policy(rules, { targetRef: { kind: "ExternalApp", name: provider } }),
    ],
    { origins: Object.fromEntries(hosts.map((host) => [host, origin])), asks: true },
  );
  const dispatcher = new ProxyAgent({
    uri: `http://127.0.0.1:${gate.port}`,
    requestTls: { ca: gateAuthority.certificate },
  });
  onTestFinished(() => dispatcher.destroy());

  const arrived = () => {
    expect(origin.requests.at(-1).headers[header[0]]).toBe(header[1]);
    expect(JSON.stringify(origin.requests.at(-1).raw)).not.toContain(PLACEHOLDER);
  };
  /** What has come, but for the gate's own lookups, which have a line of the log each. */
  const sent = () => origin.requests.length - gate.records().filter(({ lookup }) => lookup).length;
  const recorded = (fields) => expect.poll(() => gate.records().at(-1)).toMatchObject(fields);
  return {
    origin,
    /** Node's own Request turns every SDK's body into bytes, which the proxying fetch then sends. */
    async fetch(url, init) {
      const request = new Request(url, { ...init, duplex: "half" });
      const body = request.body && Buffer.from(await request.arrayBuffer());
      return fetchWith(request.url, { method: request.method, headers: [...request.headers], body, dispatcher });
    },
    async allowed(action, call) {
      const result = await call();
      arrived();
      await recorded({ event: "egress_allow", action, policy: "ALWAYS" });
      return result;
    },
    /** `times` is how many of the call's requests wait for a person. */
    async asked(action, call, times = 1) {
      const before = sent();
      const result = call();
      for (let done = 0; done < times; done++) {
        await expect.poll(() => gate.approvals("pending")).toHaveLength(1);
        const [approval] = await gate.approvals("pending");
        expect(approval.actions.map(({ id }) => id)).toContain(action);
        expect(sent()).toBe(before + done);
        await gate.decide(approval, { decision: "APPROVED" });
      }
      const value = await result;
      expect(sent()).toBe(before + times);
      arrived();
      return value;
    },
    /** Gives the error that the SDK throws. */
    async denied(action, call) {
      const before = sent();
      const error = await call().then(
        () => expect.unreachable("the call went through"),
        (thrown) => thrown,
      );
      await recorded({ event: "egress_block", action, policy: "DENY" });
      expect(sent()).toBe(before);
      return error;
    },
  };
}
