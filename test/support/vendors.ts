// The built-in providers behind a gate, with one local origin behind all their host names.
import { issueLeaf } from "../../lib/pki/authority.ts";
import { policy, resource, secret, startGate, TOKEN } from "./gate.ts";
import { ORIGIN_NAMES, originAuthority, startOrigin } from "./origin.ts";

const HOSTS = [
  ...["api.anthropic.com", "api.github.com", "github.com", "gmail.googleapis.com", "www.googleapis.com"],
  ...["api.hubapi.com", "api.linear.app", "api.notion.com", "api.openai.com", "slack.com", "files.slack.com"],
  ...["acme.zendesk.com", "generativelanguage.googleapis.com", ...ORIGIN_NAMES],
];
const leaf = await issueLeaf(originAuthority, HOSTS);

/** An app of the provider with every action allowed. */
export const vendor = (provider, spec = { credentials: { secretRef: { name: provider } } }) => [
  secret(provider, { access_token: TOKEN }),
  resource("ExternalApp", provider, { provider, parameters: { subdomain: "acme" }, ...spec }),
  policy([{ action: "*", policy: "ALWAYS" }], { targetRef: { kind: "ExternalApp", name: provider } }, provider),
];

/** `heard` is every head and every byte of a body that has reached the origin, also of a request that was cut. */
export async function startVendors(resources, answer, options = {}) {
  const origin = await startOrigin(answer, leaf);
  let heard = "";
  origin.server.on("request", (request) => {
    heard += `${request.url} ${request.rawHeaders.join(" ")}\n`;
    request.on("data", (chunk) => {
      heard += chunk.toString("latin1");
    });
  });
  const origins = Object.fromEntries(HOSTS.map((host) => [host, origin]));
  const start = (more = {}) => startGate(resources, { origins, ...options, ...more });
  return { origin, start, gate: await start(), heard: () => heard };
}
