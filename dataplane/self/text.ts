// The view in words. Its reader pays for each of them, so a target's descriptions and routes have a page of their own.
import { SELF_HOST } from "../../crds/names.ts";
import { isFloor } from "../../lib/policy/model/config.ts";
import { formatTime } from "../../lib/policy/model/history.ts";
import { atMost, printable } from "../../lib/terminal-text.ts";
import type { OwnBudget } from "./budgets.ts";
import type { OwnAction } from "./verdicts.ts";
import type { Connection, OwnCredential, OwnTarget, SelfView } from "./view.ts";

const MAX_HOSTS = 50;
const MAX_ROUTES = 6;

const CONNECTIONS: Record<Connection, string> = {
  user: "your user's own account",
  organization: "the organization's account",
  not_needed: "none is configured",
  not_connected: "not connected; ask your user to connect it in Tidegate's console",
  broken: "broken, so requests are refused; tell your user",
  closed: "closed by a fault in its configuration, so every request is denied; tell your user",
};

const KINDS: Record<OwnTarget["kind"], { folder: string; noun: string }> = {
  ExternalApp: { folder: "apps", noun: "app" },
  MCPServer: { folder: "mcp", noun: "MCP server" },
  ClusterExternalApp: { folder: "shared", noun: "shared app" },
  ClusterActionPolicy: { folder: "platform", noun: "the platform's policy" },
};

export const pathOf = ({ kind, name }: OwnTarget): string => `/${KINDS[kind].folder}/${name}`;

const page = (lines: string[]): string => `${lines.map(printable).join("\n")}\n`;
const labelled = (label: string, items: string[]): string[] =>
  items.length > 0 ? [`${label}: ${items.join(", ")}`] : [];

function verdictOf({ verdicts, dependsOn }: OwnAction): string {
  if (verdicts.length === 1) return verdicts.join();
  return `${verdicts.join(" or ")}, depending on ${dependsOn.join(" and ") || "the request"}`;
}

function heading(target: OwnTarget): string[] {
  const { kind, name, displayName, connection } = target;
  const bare = connection === "not_connected" && kind !== "MCPServer";
  return [
    `## ${displayName} (${KINDS[kind].noun} ${name})`,
    ...labelled("URLs", target.urls),
    ...labelled("Blocked for this sandbox", target.blockedUrls),
    isFloor(target) && connection !== "closed"
      ? "These rules hold for every request to those hosts, whatever its credential."
      : `Credential: ${CONNECTIONS[connection]}${bare ? ". Until then requests go out without one, and may skip an ASK" : ""}`,
    ...labelled("Placeholder in", target.env),
  ];
}

function summary(target: OwnTarget): string[] {
  const groups = new Map<string, string[]>(["ALWAYS", "ASK", "DENY"].map((verdict) => [verdict, []]));
  for (const action of target.actions) {
    const verdict = verdictOf(action);
    const ids = groups.get(verdict) ?? [];
    ids.push(action.id === "*" ? "any other tool" : action.id);
    groups.set(verdict, ids);
  }
  const routed = target.actions.some(({ routes }) => routes.length > 0);
  return [
    ...heading(target),
    ...[...groups].flatMap(([verdict, ids]) => labelled(verdict, ids)),
    ...(routed ? [`Routes: http://${SELF_HOST}${pathOf(target)}`] : []),
  ];
}

function credentialLine({ hosts, header, query, body, placeholder, env }: OwnCredential): string {
  const place = `${header ? `the header ${header}` : `the query parameter ${query}`}${body ? " or the body" : ""}`;
  const how = placeholder ? `write ${placeholder} in ${place}` : `the gate sets ${place}`;
  return `- ${hosts.join(", ")}: ${how}${env ? `; placeholder in ${env}` : ""}`;
}

function budgetLine({ target, action, conditional, unit, of, limit, left, perSeconds, per, over }: OwnBudget): string {
  const which = `${conditional ? "some of " : ""}${action} on ${target.name}`;
  const shared =
    per === "Sandbox" ? "" : `, shared with your ${per === "User" ? "user's" : "namespace's"} other sandboxes`;
  const beyond = over === "ASK" ? "; beyond that a person is asked" : "";
  return `- ${which}: ${left ?? "an unknown part"} left of ${limit} ${of ? `(${of})` : unit} in any ${perSeconds} s${shared}${beyond}`;
}

function hostName({ host, ports, methods, policy }: SelfView["hosts"][number]): string {
  const limits = [ports && `port ${ports.join("|")}`, methods?.join("|"), policy && "if a person allows it"]
    .filter(Boolean)
    .join(" ");
  return `${host === "*" ? "any public host" : host}${limits && ` (${limits})`}`;
}

const HISTORY = "This page is for now. What you may do changes, for good, once you have done one of these actions:";

const pastLine = ({ action, at }: NonNullable<SelfView["history"]>[number]): string =>
  `- ${action}: ${at ? `done at ${formatTime(Date.parse(at))}` : "not done"}`;

export function overview(view: SelfView): string {
  const { namespace, sandbox, user, placeholder, approvals, targets, credentials, hosts, registries } = view;
  const tag = approvals.requireSessionTag ? " It needs your session's tag in X-Tidegate-Session." : "";
  return page([
    "# Tidegate",
    `You are the sandbox ${namespace}/${sandbox}${user === null ? "" : `, working for ${user}`}. Your requests pass a gate that adds the real credentials.`,
    `You need none: where a client wants one, give it ${placeholder}.`,
    `ALWAYS is sent at once. DENY is refused: do not look for another way. ASK waits up to ${approvals.timeoutSeconds} s for a person; if your client gives up first, send the same request again.${tag}`,
    `"unspecified" is any request to an app that no other action names.`,
    ...(targets.length > 0
      ? targets.flatMap((target) => ["", ...summary(target)])
      : ["", "You have no app or MCP server."]),
    ...(view.budgets.length > 0 ? ["", "## Budgets", ...view.budgets.map(budgetLine)] : []),
    ...(credentials.length > 0 ? ["", "## Other credentials", ...credentials.map(credentialLine)] : []),
    "",
    "## Hosts",
    hosts.length > 0
      ? `Unless the platform denies it, you may reach: ${atMost(MAX_HOSTS, hosts.map(hostName)).join(", ")}`
      : "No public host is allowed.",
    ...labelled("Package registries, for installs only", atMost(MAX_HOSTS, registries)),
    ...(view.history ? ["", "## History", HISTORY, ...atMost(MAX_HOSTS, view.history.map(pastLine))] : []),
  ]);
}

export function detail(target: OwnTarget): string {
  const lines = target.actions.flatMap((action) => [
    `- ${action.id} (${verdictOf(action)})${action.description ? `: ${action.description}` : ""}`,
    ...(action.routes.length > 0 ? [`  ${atMost(MAX_ROUTES, action.routes).join(", ")}`] : []),
  ]);
  return page([...heading(target), "", ...lines]);
}
