// `tidegate stop`, `resume` and `stops`.
import type { Page } from "../../lib/approvals/read.ts";
import { describeCause, describeSubject, type Stop, type StopReport, type Whom } from "../../lib/stops/stop.ts";
import { printable } from "../../lib/terminal-text.ts";
import type { ClientOptions } from "../client/find-gate.ts";
import { comingGates, findGates, type Gate } from "../client/local-gates.ts";
import { clip, columns, printJson } from "../client/print.ts";

export interface StopOptions extends ClientOptions, Whom {
  reason?: string;
  /** The process id of one `tidegate run`. */
  run?: number;
}

type Verb = "stop" | "resume";
type Placed = StopReport & { run?: string };

const { env, stdout, stderr } = process;

const inRun = (run?: string): string => (run ? ` of ${run}` : "");
const described = (stop: Stop, run?: string): string => describeSubject(stop) + inRun(run);

function whomIn({ sandbox, user, all, run }: StopOptions, verb: Verb): Whom {
  if (sandbox !== undefined || user !== undefined) return { sandbox, user };
  if (all || run) return { all: true };
  throw new Error(`Say whom to ${verb}: --sandbox NAME, --user NAME, --run PID, or --all for a whole namespace.`);
}

/** A user is the same person everywhere. A sandbox's name means another sandbox in each namespace. */
async function namespacesAt({ client }: Gate, options: StopOptions, verb: Verb): Promise<string[]> {
  // A context is easily forgotten.
  if (options.all && client.cluster && !options.namespace) throw new Error("Name the namespace with -n.");
  const namespaces = await client.namespaces(options.namespace, `${verb} sandboxes`);
  if (namespaces.length === 1 || options.user !== undefined) return namespaces;
  throw new Error(`You may ${verb} sandboxes in ${namespaces.length} namespaces. Name one with -n.`);
}

function linesOf(verb: Verb, { stops, sandboxes, remaining, run }: Placed): string[] {
  if (verb === "stop")
    return stops.map((stop) => {
      const running = stop.kind === "sandbox" ? "" : `: ${clip(sandboxes.join(", "), 400) || "no sandbox runs now"}`;
      return `Stopped ${described(stop, run)}${running}.`;
    });
  return [
    ...stops.map((stop) => `Lifted the stop of ${described(stop, run)}, made ${describeCause(stop)}.`),
    ...remaining.map((stop) => `Still stopped: ${described(stop, run)}, ${describeCause(stop)}.`),
  ];
}

/** A gate or a namespace that fails must not keep the others running, so each is tried, and all at once. */
async function order(verb: Verb, options: StopOptions): Promise<void> {
  const whom = whomIn(options, verb);
  const gates = await comingGates(options, env, { pid: options.run, hold: verb === "stop" ? whom : undefined });
  const faults: Error[] = [];
  const failed = (error: Error): never[] => {
    faults.push(error);
    return [];
  };
  async function orderAt(gate?: Gate): Promise<Placed[]> {
    if (!gate) throw new Error("A run has ended, or could not open its database.");
    const body = { ...whom, reason: options.reason };
    const each = (await namespacesAt(gate, options, verb)).map((namespace) =>
      gate.client.post<StopReport>(namespace, verb, body).then((report) => [{ ...report, run: gate.run }], failed),
    );
    return (await Promise.all(each)).flat();
  }
  const reports = (await Promise.all(gates.map((gate) => gate.then(orderAt).catch(failed)))).flat();

  const report: StopReport = {
    stops: reports.flatMap(({ stops }) => stops),
    sandboxes: reports.flatMap(({ sandboxes }) => sandboxes),
    remaining: reports.flatMap(({ remaining }) => remaining),
    confirmed: reports.length > 0 && reports.every(({ confirmed }) => confirmed),
    unconfirmed: [...new Set(reports.flatMap(({ unconfirmed }) => unconfirmed))],
  };
  if (reports.length > 0) {
    const lines = reports.flatMap((any) => linesOf(verb, any));
    if (options.json) printJson(report);
    else stdout.write(`${lines.map((line) => printable(line)).join("\n") || "There was no such stop."}\n`);
  }
  // Of several local gates, one has the sandbox.
  const told = faults.filter((fault) => reports.length === 0 || !("code" in fault && fault.code === "not_found"));
  if (reports.length > 0 && !report.confirmed) {
    const who = report.unconfirmed.join(", ") || "the replicas";
    told.push(new Error(`It is stored, but not confirmed by ${who}. Run the command again to check.`));
  }
  for (const message of new Set(told.map(({ message }) => message))) stderr.write(`tidegate: ${printable(message)}\n`);
  if (told.length > 0) process.exitCode = 1;
}

export const stop = (options: StopOptions): Promise<void> => order("stop", options);
export const resume = (options: StopOptions): Promise<void> => order("resume", options);

export async function list(options: ClientOptions): Promise<void> {
  const items: (Stop & { run?: string })[] = [];
  for (const { client, run } of await findGates(options, env))
    for (const namespace of await client.namespaces(options.namespace, "list stops"))
      items.push(...(await client.read<Page<Stop>>(namespace, "stops")).items.map((stop) => ({ ...stop, run })));
  if (options.json) return printJson({ items });
  const rows = items.map((stop) => [
    clip(stop.stoppedAt.replace(/\.\d+/, ""), 20),
    clip(described(stop, stop.run).replace(/^the /, ""), 200),
    clip([stop.by, stop.via === "label" && "(label)"].filter(Boolean).join(" "), 60),
    clip(stop.reason ?? "-", 120),
  ]);
  stdout.write(rows.length > 0 ? columns(["SINCE", "STOPPED", "BY", "REASON"], rows) : "Nothing is stopped.\n");
}
