import { isClusterScoped } from "../../crds/names.ts";
import type { Header } from "../../lib/http/headers.ts";
import { describeLimit } from "../../lib/policy/rules/rate-limit.ts";
import { printable } from "../../lib/terminal-text.ts";
import type { ClientOptions } from "../client/find-gate.ts";
import { printJson } from "../client/print.ts";
import { compileManifests, homeNamespaces } from "../manifests/compile.ts";
import { formatDiagnostic, isError, isFatal, throwErrors } from "../manifests/diagnostic.ts";
import { resourceName } from "../manifests/load.ts";
import { loadManifests, type ManifestOptions } from "../manifests/read.ts";
import { registriesFor } from "../manifests/registries.ts";
import { painter } from "../painter.ts";
import { type ParentFlags, parentOf } from "../parent-proxy.ts";
import { offlineManifests } from "../with/with.ts";
import { at, type ExplainedAction, type ExplainedRule, type Explanation, explanationOf } from "./explanation.ts";
import { realise, type Sample, type Sent } from "./sample.ts";
import { tracerOf } from "./trace.ts";

export interface ExplainOptions
  extends ManifestOptions,
    ParentFlags,
    ClientOptions,
    Omit<Sample, "method" | "url" | "json" | "found"> {
  found?: [param: string, value: string][];
  header?: Header[];
  label?: [key: string, value: string][];
  user?: string;
  sandbox?: string;
  notConnected?: boolean;
  did?: string[];
  json?: boolean;
}

const COLOURS = { ALWAYS: "green", ASK: "yellow", DENY: "red" } as const;
const CONNECTIONS = {
  spliced: "spliced: the gate does not read it, unless the sandbox has an inject entry for the host",
  intercepted: "intercepted: the gate reads each request",
  plain: "plain HTTP: the gate reads each request",
};
const GIVEN = {
  name: "unless the gate finds an internal address for the host",
  address: "by the address that the gate finds; refused if it finds none",
};

function ruleLines(lead: string, { rule, when, approvers, ...place }: ExplainedRule): string[] {
  const deciders = [...(approvers?.users ?? []), ...(approvers?.groups ?? []).map((group) => `group ${group}`)];
  return [
    `${lead} ${rule.includes("#") ? `rule ${rule}` : rule === "default" ? rule : "doubt"}${at(place)}`,
    ...(when ? [`when ${when.trim().replace(/\s*\n\s*/g, " ")}`] : []),
    ...(deciders.length > 0 ? [`decided by ${deciders.join(", ")}`] : []),
  ];
}

function actionRows(label: string, action: ExplainedAction): string[][] {
  const { description, policy, also, target } = action;
  const id = target ? `${action.id} of ${target.name}` : action.id;
  const lines = [...ruleLines(`${policy} by`, action), ...also.flatMap((rule) => ruleLines("and by", rule))];
  return [[label, description ? `${id}: ${description}` : id], ...lines.map((line) => ["", line])];
}

function rowsOf({
  error,
  detail,
  egress,
  connection,
  parentProxy,
  namespace,
  target,
  owner,
  actions,
  audit,
  auditSkipped,
  rateLimits = [],
  notConnected,
  remembered,
  asksIf,
  live,
}: Explanation & { live: boolean }): string[][] {
  const rows: string[][] = [];
  if (error) rows.push(["Refusal", error]);
  if (egress) {
    const { name, allowed, asks, rule, host, preset, secret, file } = egress;
    const by =
      detail === "internal_address"
        ? ", which has no internal entry for it"
        : rule
          ? `, ${rule} for ${preset ? `the preset ${preset}` : `"${host}"`}`
          : "";
    const assumed = live ? "" : " (assumed, since the files hold none)";
    rows.push([
      "Egress",
      `${allowed ? (asks ? "asked about" : "allowed") : "refused"} by EgressPolicy ${name}${by}${file ? at(egress) : assumed}`,
    ]);
    if (egress.when) rows.push(["", `when ${egress.when}`]);
    if (secret) rows.push(["", `the rule adds the Secret ${secret}`]);
  }
  if (connection) rows.push(["Connection", CONNECTIONS[connection]]);
  if (parentProxy) rows.push(["Route", `through the parent proxy ${parentProxy.address}, ${GIVEN[parentProxy.given]}`]);
  if (target) rows.push(["Target", `${resourceName(target.kind, { namespace, ...target })}${at(target)}`]);
  const longer = target && owner && !isClusterScoped(target.kind) && !isClusterScoped(owner.kind);
  if (owner)
    rows.push([
      "",
      `its rules hold, although ${owner.kind} ${owner.name} ${longer ? "has a longer URL" : "owns the request"}${at(owner)}`,
    ]);
  return [
    ...rows,
    ...actions.flatMap((action) => actionRows("Action", action)),
    ...rateLimits.map((rate) => [
      "Rate limit",
      `${describeLimit(rate)}${rate.over === "ASK" ? "," : ""} by rule ${rate.rule}${rate.counts === undefined ? "" : `; this counts as ${rate.counts}`}`,
    ]),
    ...(asksIf
      ? [["If changed", `ASK once the server has ${asksIf.join(" or ")} the tool, until a person accepts that`]]
      : []),
    ...(remembered ? [["History", `it makes ${remembered.map((any) => `did("${any}")`).join(" and ")} true`]] : []),
    ...(audit ? actionRows("If enforced", audit) : []),
    ...(auditSkipped
      ? [["If enforced", `not known for ${auditSkipped.policies.join(", ")}: ${auditSkipped.reason}`]]
      : []),
    ...(notConnected
      ? [["Unconnected", `${notConnected.error ?? notConnected.policy}, for a user who has not connected`]]
      : []),
  ];
}

async function fromManifests(sent: Sent, options: ExplainOptions): Promise<Explanation> {
  const manifests = await loadManifests(options, offlineManifests(options));
  throwErrors(manifests.errors.filter(isFatal));
  const homes = homeNamespaces(manifests);
  const registries = await registriesFor(manifests, options);
  const { cluster, namespaces, diagnostics } = compileManifests(manifests, { namespaces: homes, registries });
  // The gate runs with these, and denies what they touch, so they belong beside the verdict.
  const errors = diagnostics.filter(isError);
  for (const problem of [...manifests.warnings, ...errors]) console.error(formatDiagnostic(problem));

  const { namespace, user, label = [] } = options;
  const parent = parentOf(options, { env: process.env, variables: true });
  const traceOf = tracerOf(cluster, namespaces, parent, homes);
  const trace = traceOf(sent, {
    namespace,
    user,
    labels: Object.fromEntries(label),
    connected: !options.notConnected,
    did: options.did,
  });
  if (typeof trace === "string") throw new Error(trace);
  return explanationOf(manifests, trace);
}

/** Prints a request's verdict. Any verdict is a success; what throws is a mistake in the request or the files. */
export async function explain(method: string, url: string, options: ExplainOptions): Promise<void> {
  const found = options.found && Object.fromEntries(options.found);
  const sample = { ...options, method, url, headers: options.header, json: undefined, found };
  const sent = realise(sample);
  if ("message" in sent) throw new Error(sent.message);
  const live = !options.file && !options.with;
  const gateFlag = (["sandbox", "context", "kubeconfig", "api", "state"] as const).find((flag) => options[flag]);
  if (gateFlag && !live)
    throw new Error(`--${gateFlag} is for a running gate, and -f and --with are for files. Keep one.`);
  const explanation = live
    ? await (await import("./ask-gate.ts")).askGate(sample, options)
    : await fromManifests(sent, options);
  if (options.json) return printJson(explanation, 2);
  const paint = painter(process.stdout);
  console.log(`${paint(["bold", COLOURS[explanation.policy]], explanation.policy)}  ${printable(explanation.why)}\n`);
  for (const [name = "", text = ""] of rowsOf({ ...explanation, live }))
    console.log(`  ${paint("dim", name.padEnd(11))} ${printable(text)}`);
}
