// What the works need beside GitHub's app, whose Secret they share.
import type { Manifest } from "../../test/support/rig/kubernetes.ts";
import { BUDGETED, HTTP2, MCP, RULED, SHOP } from "../calls.ts";
import { BEARER, CREDENTIALS, EGRESS, resource } from "../tidegate.ts";

export const NAMESPACE = "team";

const policy = (name: string, kind: string, target: string, rules: object[]): Manifest =>
  resource("GatedActionPolicy", NAMESPACE, name, { targetRef: { kind, name: target }, rules });

function app(name: string, spec: object, rules?: object[], kind = "ExternalApp"): Manifest[] {
  const target = resource(kind, NAMESPACE, name, { ...spec, credentials: CREDENTIALS });
  return rules ? [target, policy(name, kind, name, rules)] : [target];
}

export const HTTP2_APP = app("http2", { provider: "github", urls: [`https://${HTTP2}/*`] });
export const MODEL_APP = app("anthropic", { provider: "anthropic" });
export const RULED_MODEL_APP = app("ruled", { provider: "anthropic", urls: [`https://${RULED}/v1/*`] }, [
  { action: "anthropic.inference", policy: "DENY", when: 'body.model != "model-1"' },
]);

export const MCP_SERVER = app(
  "crm",
  { url: `https://${MCP}/mcp`, auth: BEARER },
  [{ action: "add_note", policy: "ALWAYS" }],
  "MCPServer",
);

/** No run uses the budget up. */
export const BUDGETED_APP = app("budgeted", { provider: "github", urls: [`https://${BUDGETED}/*`] }, [
  { action: "*", policy: "ALWAYS", rateLimit: { requests: 1e9, perSeconds: 86_400 } },
]);

const actions = [
  ...["files", "notes", "orders"].map((id) => ({ id, match: [{ methods: ["POST"], path: `/${id}` }] })),
  { id: "stream", match: [{ path: "/stream", websocket: {} }] },
];
/** A request passes only if its condition was evaluated. */
export const SHOP_APP = app("shop", { urls: [`https://${SHOP}/*`], auth: BEARER, actions }, [
  { action: "files", policy: "ALWAYS" },
  { action: "notes", policy: "ALWAYS", when: 'body.op == "note"' },
  { action: "stream", policy: "ALWAYS", when: 'body.op == "note"' },
  { action: "orders", policy: "ALWAYS", when: "body.items.all(item, item.amount <= 20)" },
  { action: "*", policy: "DENY" },
]);

const allow = [
  { host: "*", when: '!did("crm.export_*")' },
  { host: "*", policy: "ASK" },
];
/**
 * Conditions on the whole sandbox: one in the EgressPolicy, and one in a rule of the request's action. The action is
 * named too, so each request also asks whether it has been recorded.
 */
export const HISTORY = {
  on: [
    { ...EGRESS, spec: { ...(EGRESS.spec as object), allow } },
    policy("history", "ExternalApp", "github", [
      { action: "github.pulls.read", policy: "ASK", when: 'did("crm.export_*")' },
      { action: "github.issues.create", policy: "DENY", when: 'did("github.*.read")' },
    ]),
  ],
  // Nothing says when a removal is served, so the policy is replaced by one that changes nothing.
  off: [EGRESS, policy("history", "ExternalApp", "github", [{ action: "github.issues.create", policy: "ASK" }])],
};
