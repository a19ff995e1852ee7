// Follows the manifest files. Polling sees renames, swapped links and network mounts alike, which watches do not.
import { isDeepStrictEqual } from "node:util";
import { startLoop } from "../../lib/async/loop.ts";
import type { Log } from "../../lib/log.ts";
import { writablePaths } from "../contain/containment.ts";
import { formatDiagnostic, isError, isFatal, throwErrors } from "../manifests/diagnostic.ts";
import { manifestReader, type Reading } from "../manifests/files.ts";
import { parseManifests } from "../manifests/load.ts";
import { outsideProject } from "../manifests/outside-project.ts";
import { requireManifests } from "../manifests/read.ts";
import { registriesFor } from "../manifests/registries.ts";
import { followRenewals, renew } from "../with/renewal.ts";
import type { AppSource } from "../with/resources.ts";
import { provide } from "../with/with.ts";
import { readCommandSecrets, readEnvSecrets } from "./env-secrets.ts";
import type { LocalOptions } from "./options.ts";
import { makePlan, type Plan, type PlanSettings } from "./plan.ts";
import { findWriter, hasLostLines, refuseImmutable, refuseUnfinished } from "./reload-checks.ts";

export interface Source {
  /** The last plan that was accepted. */
  plan(): Plan;
  /** The variables that hold credentials, which a command must not inherit. */
  secretVariables: string[];
  /** The kind of credential that each app of --with or of a recipe has. */
  found: AppSource[];
  /** Serves a namespace whether or not the files name it. Returns whether that made a new plan. */
  enable(namespace: string): boolean;
  /** Applies each later plan. Returns the function that stops it. */
  follow(apply: (plan: Plan) => void): () => Promise<void>;
  /** Applies a plan with each renewed sign-in, from the files as they were. Returns the function that stops it. */
  followSignIns(apply: (plan: Plan) => void): () => Promise<unknown>;
}

const POLL_MS = 200;
/** How long the files must lie still when lines have gone, since a writer may be about to bring them back. */
const LOSS_SETTLE_MS = 2000;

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
  // Credentials and registries come from programs that run outside the sandbox.
  const { env } = outsideProject(context.env, writablePaths(options.mount));
  requireManifests(options);
  const { secretFromEnv = [], secretFromCommand = [] } = options;
  const readFiles = manifestReader(options.file ?? []);
  const own = await readFiles();
  if (options.with || options.agent) throwErrors(own.errors);
  const given = [...readEnvSecrets(secretFromEnv, context.env), ...(await readCommandSecrets(secretFromCommand, env))];
  const provided = await provide(options, { files: own.files, env, given });
  if (provided.missing.length > 0) throw new Error(provided.missing.join("\n"));
  for (const secret of provided.secrets) await renew(secret, env);
  for (const note of provided.notes) log.info({ event: "provider_on" }, note);
  const settings: PlanSettings = {
    namespace: options.namespace,
    secrets: [...provided.secrets, ...given],
    internalCidrs: options.internalCidr,
    sandboxes: context.sandboxes,
  };
  const withProvided = ({ files, errors }: Reading): Reading => ({ files: [...files, ...provided.files], errors });
  /** The user's settings are read once, when the files first need them. */
  async function learnRegistries({ files }: Reading): Promise<void> {
    settings.registries ??= await registriesFor(parseManifests(files, options.namespace), options, env);
  }
  const first = withProvided(own);
  await learnRegistries(first);
  let served = { reading: first, plan: makePlan(first, settings) };
  throwErrors(served.plan.diagnostics.filter(isFatal));
  logProblems(served.plan, log);
  // Removing the last Pod must end that sandbox, and not bring in another.
  if (!served.plan.home) settings.sandboxes = "pods";

  function reload(reading: Reading, apply: (plan: Plan) => void): void {
    const plan = makePlan(reading, settings);
    refuseUnfinished(served, { reading, plan });
    refuseImmutable(served.plan, plan);
    apply(plan);
    served = { reading, plan };
    logProblems(plan, log);
    log.info({ event: "config_reloaded" }, "Reloaded the manifests.");
  }

  function follow(apply: (plan: Plan) => void): () => Promise<void> {
    let seen = first;
    let changedAt: number | undefined;
    let awaited: string | undefined;
    async function poll(signal: AbortSignal): Promise<void> {
      const reading = withProvided(await readFiles());
      if (!isDeepStrictEqual(reading, seen)) {
        seen = reading;
        changedAt = performance.now();
      } else if (changedAt !== undefined && !signal.aborted) {
        if (hasLostLines(served.reading, reading) && performance.now() - changedAt < LOSS_SETTLE_MS) return;
        const { file, pid } = (await findWriter(served.reading, reading)) ?? {};
        if (file && file !== awaited)
          log.warn({ event: "config_unfinished", file }, `Waiting to reload until process ${pid} has closed ${file}.`);
        awaited = file;
        // A writer may also have finished during the search.
        if (file || !isDeepStrictEqual(withProvided(await readFiles()), reading)) return;
        changedAt = undefined;
        await learnRegistries(reading);
        reload(reading, apply);
      }
    }
    const failed = ({ message }: Error): void =>
      log.error({ event: "config_rejected" }, `Keeping the last configuration: ${message}`);
    return startLoop(poll, { everyMs: POLL_MS, failed }).stop;
  }

  function replan(): Plan {
    served = { ...served, plan: makePlan(served.reading, settings) };
    return served.plan;
  }

  return {
    plan: () => served.plan,
    secretVariables: [...secretFromEnv.map(({ variable }) => variable), ...provided.variables],
    found: provided.sources,
    enable(namespace) {
      if (settings.enabled?.includes(namespace)) return false;
      settings.enabled = [...(settings.enabled ?? []), namespace];
      replan();
      return true;
    },
    follow,
    followSignIns(apply) {
      const signIns = provided.secrets.filter(({ expiresAt }) => expiresAt);
      const stops = signIns.map((secret) => followRenewals(secret, () => apply(replan()), { env, log }));
      return () => Promise.all(stops.map((stop) => stop()));
    },
  };
}
