import { rmSync } from "node:fs";
import { formatEndpoint } from "../../lib/endpoint.ts";
import { batched } from "../../lib/log.ts";
import { startHousekeeping } from "../../lib/maintenance/housekeeping.ts";
import { measureAuthority, measureFaults, measureLeader, measureReadiness } from "../../lib/metrics/gauges.ts";
import { Metrics } from "../../lib/metrics/metrics.ts";
import { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { issueLink } from "../../lib/sign-in/sign-ins.ts";
import { printable } from "../../lib/terminal-text.ts";
import { isError } from "../manifests/diagnostic.ts";
import { painter } from "../painter.ts";
import { parentOf } from "../parent-proxy.ts";
import { signalled } from "../signals.ts";
import { defaultStateFolder } from "../state/default-folder.ts";
import { lockFolder } from "../state/lock.ts";
import { StateFolder } from "../state/state.ts";
import { openApprovalServer } from "./approval-server.ts";
import { withCleanup } from "./cleanup.ts";
import { environmentFile, shellQuoted } from "./clients/environment.ts";
import { startGate } from "./gate.ts";
import { ANY_PORT, urlOf } from "./listening.ts";
import { heldLog, readable } from "./local-log.ts";
import type { LocalOptions } from "./options.ts";
import type { Plan } from "./plan.ts";
import { announce, TOKEN_FILE } from "./ready.ts";
import { localSandboxes } from "./sandboxes.ts";
import { openSource } from "./source.ts";
import { readCa } from "./trust.ts";

const PROXY = { host: "127.0.0.1", port: 8080 };
const SOCKS = { host: "127.0.0.1", port: 1080 };
const API = { host: "127.0.0.1", port: 8090 };
const DRAIN_MS = 3000;

/** What a person is told once the gate is ready. */
function summary(
  plan: Plan,
  urls: { proxy: string; api: string; link: string; parent?: string },
  state: StateFolder,
  options: LocalOptions,
): string {
  const paint = painter(process.stdout);
  const word = (path: string): string => (/^[\w./-]+$/.test(path) ? path : shellQuoted(path));
  const targets = plan.namespaces.flatMap(({ name, targets }) => targets.map((target) => `${name}/${target.name}`));
  const pods = plan.pods.map(({ namespace, id, addresses }) => `${namespace}/${id} (${addresses})`);
  if (options.docker) pods.push("Docker's labelled containers");
  const policies = plan.cluster.egressPolicies.map(({ name }) => name);
  const { registries } = plan.cluster;
  const rows = {
    Proxy: urls.proxy,
    API: urls.api,
    ...(urls.parent && { Parent: urls.parent }),
    Targets: targets.join(", ") || "none",
    Egress: plan.assumesEgress ? "your apps and registries; you are asked about any other host" : policies.join(", "),
    ...(registries && { Registries: [...new Set(registries.map(({ host }) => host))].join(", ") || "none found" }),
    Sandboxes: plan.home ? `${plan.home}/local` : pods.join(", ") || "none",
    ...(plan.home ? { "To use it": `. ${word(state.path("env"))}` } : { "CA file": state.path("ca.pem") }),
    Console: urls.link,
    "To decide": `open that link, or run tidegate approvals${options.state ? ` --state ${word(state.path())}` : ""}`,
  };
  const lines = Object.entries(rows).map(([name, text]) => `  ${paint("dim", name.padEnd(10))} ${printable(text)}\n`);
  return `${paint("bold", "Tidegate is up.")} It reloads the manifests when they change; Ctrl-C stops it.\n\n${lines.join("")}\n`;
}

export function up(options: LocalOptions): Promise<void> {
  const { stdout } = process;
  // A reader may leave once it has the ready line.
  stdout.on("error", () => {});
  const lines = batched(stdout);
  const held = heldLog((json) => lines.write(options.json ? json : readable(JSON.parse(json), stdout)));
  const metrics = new Metrics().withProcess();
  const log = metrics.counting(held.log);

  return withCleanup(async (cleanup) => {
    const listen = options.listen ?? PROXY;
    const parent = parentOf({ ...options, listen }, { env: process.env, variables: true, readCa });
    const source = await openSource(options, { sandboxes: options.docker ? "pods" : "either", env: process.env, log });
    const state = new StateFolder(options.state ?? defaultStateFolder());
    if (!options.databaseUrl) cleanup.add(await lockFolder(state.path()));
    const authority = await state.authority();
    const token = await state.secret(TOKEN_FILE);
    const password = await state.secret("proxy-password");

    const index = new SandboxIndex();
    const sandboxes = localSandboxes(index, source.plan);
    const server = await openApprovalServer(options, {
      state,
      listen: options.apiListen ?? API,
      token,
      plan: source.plan,
      sandboxes,
      parent,
      notifies: true,
      metrics,
      log,
      cleanup,
    });
    const gate = await startGate(options, {
      plan: source.plan(),
      listen,
      parent,
      env: process.env,
      // A second gate that moves its proxy should not trip over the first one's SOCKS port.
      socksListen: options.socksListen ?? (options.listen ? ANY_PORT : SOCKS),
      sandboxes: index,
      store: () => server.store,
      authority,
      folder: state,
      state,
      password,
      approvals: server.approvals,
      forbidden: [server.address],
      drainMs: DRAIN_MS,
      metrics,
      log,
      cleanup,
    });
    cleanup.add(startHousekeeping(server.store, { retentionDays: options.retentionDays, owners: sandboxes.owners }));
    if (options.docker) {
      const { serveDocker } = await import("./docker.ts");
      await serveDocker(options, { gate, source, sandboxes: index, log, cleanup });
    }
    gate.trust.follow(index);
    // `up` is both roles and its own leader, so the cluster's alerts and dashboard serve it too.
    measureReadiness(metrics, () => true);
    measureAuthority(metrics, gate.trust.roots);
    measureLeader(metrics, () => true);
    measureFaults(metrics, () => source.plan().diagnostics.map((one) => (isError(one) ? "invalid" : "notice")));
    const writeEnvironment = (plan: Plan): void => {
      const variables = gate.environment(plan);
      if (variables) state.write("env", environmentFile(variables, source.secretVariables));
      else rmSync(state.path("env"), { force: true });
    };
    writeEnvironment(source.plan());
    const stopFollowing = source.follow((plan) => {
      gate.apply(plan);
      writeEnvironment(plan);
    });
    cleanup.add(stopFollowing);

    const stopped = signalled("SIGINT", "SIGTERM", "SIGHUP");
    const urls = { proxy: gate.url, socks: gate.socksUrl, api: urlOf(server.address) };
    const ready = announce(state, urls, cleanup);
    // A JSON log is usually collected, so it gets no link.
    if (options.json) stdout.write(ready);
    else {
      const { url } = await issueLink(server.store, options.consoleUrl ?? urls.api, { via: "token", token });
      const proxy = parent?.https ?? parent?.http;
      stdout.write(
        summary(source.plan(), { ...urls, link: url, parent: proxy && formatEndpoint(proxy) }, state, options),
      );
    }
    held.release();
    await stopped;
    log.info({ event: "draining" }, `Stopping; requests in flight get ${DRAIN_MS / 1000} seconds.`);
  });
}
