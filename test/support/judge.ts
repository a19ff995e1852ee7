import { judge } from "../../lib/policy/judge/judge.ts";
import { openPolicySet } from "../../lib/policy/match/policy-set.ts";
import { compile } from "./gate.ts";

/** Compiles resources once, and gives a function that judges a request with no network. */
export function judgeUnder(resources) {
  const policySet = openPolicySet(compile(resources).namespaces.find(({ name }) => name === "team-a"));
  return (method, url, { headers = {}, json, body, user = "ada@example.com", labels = {}, unread = false } = {}) => {
    const [, scheme, host, target] = /^(\w+):\/\/([^/]+)(.*)$/s.exec(
      url.startsWith("/") ? `https://api.shop.test${url}` : url,
    );
    const content = json === undefined ? body : typeof json === "string" ? json : JSON.stringify(json);
    const request = {
      origin: { scheme, host, port: scheme === "https" ? 443 : 80 },
      method,
      target,
      headers: Object.entries({ ...(json !== undefined && { "Content-Type": "application/json" }), ...headers }),
      hasBody: content !== undefined,
      upgrade: false,
    };
    return judge(policySet, {
      request,
      subject: { user, labels },
      body: content === undefined || unread ? undefined : Buffer.from(content),
      bare: true,
      assumed: "there is no origin",
    });
  };
}

/** A judgement in a few words: "DENY orders.delete shop#1", or its kind. */
export const brief = (judgement) =>
  judgement.kind === "verdict"
    ? [judgement.policy, judgement.closedReason?.reason, judgement.actions[0]?.id, judgement.actions[0]?.rule]
        .filter(Boolean)
        .join(" ")
    : judgement.kind;
