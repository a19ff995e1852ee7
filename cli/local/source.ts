// Follows the manifest files. Polling sees renames, swapped links and network mounts alike, which watches do not.
import { setTimeout as delay } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Log } from "../../lib/log.ts";
import { formatDiagnostic, isError } from "../manifests/diagnostic.ts";
import { manifestReader, type Reading } from "../manifests/files.ts";
import { readEnvSecrets } from "./env-secrets.ts";
import type { LocalOptions } from "./options.ts";
import { makePlan, type Plan, type PlanSettings, refuse } from "./plan.ts";

export interface Source {
  /** The last plan that was accepted. */
  plan(): Plan;
  /** Serves a namespace whether or not the files name it. Returns whether that made a new plan. */
  enable(namespace: string): boolean;
  /** Applies each later plan. Returns the function that stops it. */
  follow(apply: (plan: Plan) => void): () => void;
}

const POLL_MS = 200;
/** How long the files must lie still when lines have gone, since a writer may be about to bring them back. */
const LOSS_SETTLE_MS = 2000;

const textIn = ({ files }: Reading, name: string): string | undefined => files.find((file) => file.name === name)?.text;
const lines = (text = ""): number => text.split("\n").length;

function hasLostLines(before: Reading, now: Reading): boolean {
  return before.files.some(({ name, text }) => {
    const current = textIn(now, name);
    return current === undefined || lines(current) < lines(text);
  });
}

/** The start of a file is often valid by itself, and lacks the very rules that close the gate. */
function refuseUnfinished(before: { reading: Reading; plan: Plan }, reading: Reading, plan: Plan): void {
  for (const name of before.plan.filesInUse) {
    const [old = "", text] = [textIn(before.reading, name), textIn(reading, name)];
    if (text === undefined) continue;
    if (!plan.filesInUse.has(name)) {
      throw new Error(`${name} holds no resource any more; if that is meant, delete the file or restart`);
    }
    if (old.startsWith(text) && !text.endsWith("\n") && /^.*\S/.test(old.slice(text.length))) {
      throw new Error(`${name} is cut off in the middle of a line; if that is meant, end it with a line break`);
    }
  }
}

/** As in a cluster. A client that started without the CA would fail on every host that is intercepted from now on. */
function refuseTrustChange(before: Plan, { cluster }: Plan): void {
  for (const { name, trustCA } of before.assumesEgress ? [] : before.cluster.egressPolicies) {
    if (cluster.egressPolicies.some((policy) => policy.name === name && policy.trustCA !== trustCA)) {
      throw new Error(
        `trustCA of the EgressPolicy ${name} is immutable; restart the gate and its clients to change it`,
      );
    }
  }
}

function logProblems({ diagnostics }: Plan, log: Log): void {
  for (const diagnostic of diagnostics) {
    const { file, line, reason } = diagnostic;
    log[isError(diagnostic) ? "error" : "warn"](
      { event: "config_problem", file, line, reason },
      formatDiagnostic(diagnostic),
    );
  }
}

/** Throws if the files have any error now. */
export async function openSource(
  options: LocalOptions,
  context: { sandboxes: PlanSettings["sandboxes"]; env: NodeJS.ProcessEnv; log: Log },
): Promise<Source> {
  const { log } = context;
  const settings: PlanSettings = {
    namespace: options.namespace,
    secrets: readEnvSecrets(options.secretFromEnv ?? [], context.env),
    internalCidrs: options.internalCidr,
    sandboxes: context.sandboxes,
  };
  const read = manifestReader(options.file);
  const first = await read();
  let served = { reading: first, plan: makePlan(first, settings) };
  refuse(served.plan.diagnostics.filter(isError));
  logProblems(served.plan, log);
  // Removing the last Pod must end that sandbox, and not bring in another.
  if (!served.plan.home) settings.sandboxes = "pods";

  function reload(reading: Reading, apply: (plan: Plan) => void): void {
    try {
      const plan = makePlan(reading, settings);
      refuseUnfinished(served, reading, plan);
      refuseTrustChange(served.plan, plan);
      apply(plan);
      served = { reading, plan };
      logProblems(plan, log);
      log.info({ event: "config_reloaded" }, "Reloaded the manifests.");
    } catch (error) {
      log.error({ event: "config_rejected" }, `Keeping the last configuration: ${(error as Error).message}`);
    }
  }

  async function poll(apply: (plan: Plan) => void, signal: AbortSignal): Promise<void> {
    let seen = first;
    let changedAt: number | undefined;
    while (await delay(POLL_MS, true, { signal }).catch(() => false)) {
      const reading = await read();
      if (!isDeepStrictEqual(reading, seen)) {
        seen = reading;
        changedAt = performance.now();
      } else if (changedAt !== undefined && !signal.aborted) {
        if (hasLostLines(served.reading, reading) && performance.now() - changedAt < LOSS_SETTLE_MS) continue;
        changedAt = undefined;
        reload(reading, apply);
      }
    }
  }

  return {
    plan: () => served.plan,
    enable(namespace) {
      if (settings.enabled?.includes(namespace)) return false;
      settings.enabled = [...(settings.enabled ?? []), namespace];
      served = { ...served, plan: makePlan(served.reading, settings) };
      return true;
    },
    follow(apply) {
      const stop = new AbortController();
      void poll(apply, stop.signal);
      return () => stop.abort();
    },
  };
}
