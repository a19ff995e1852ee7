import { acknowledge } from "../../dataplane/cluster/acknowledge.ts";
import { ConfigurationSource } from "../../dataplane/cluster/configuration-source.ts";
import { watchSandboxes } from "../../dataplane/cluster/sandbox-source.ts";
import { serveStartGate } from "../../dataplane/cluster/start-gate.ts";
import { Configuration } from "../../dataplane/configuration.ts";
import { startDataPlane } from "../../dataplane/data-plane.ts";
import type { LeafSource } from "../../dataplane/listeners/intercept.ts";
import { Approvals } from "../../lib/approvals/approvals.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import { withdrawWithoutOperator } from "../../lib/kube/api-service.ts";
import { followSecret, KEY_SECRET, keyringIn } from "../../lib/kube/key-secrets.ts";
import { watchOperator } from "../../lib/kube/operator-down.ts";
import { watchReplicaPods, watchRolePods } from "../../lib/kube/replica-pods.ts";
import { Tenants } from "../../lib/kube/tenants.ts";
import { joinReplicas } from "../../lib/replicas/join.ts";
import { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { bindKey } from "../../lib/store/keyring.ts";
import { tracerOf } from "../tracing.ts";
import type { RoleOptions } from "./options.ts";
import { followAuthority, followKeys, runRole } from "./role.ts";

export interface DataplaneOptions extends RoleOptions {
  listen: Endpoint;
  socksListen: Endpoint;
  startListen: Endpoint;
  drainSeconds: number;
}

export function runDataplane(options: DataplaneOptions): Promise<never> {
  return runRole(options, async (starting) => {
    const { kube, db, bus, upstreamCa, waitFor } = starting;
    const { namespace, podSelector } = options;
    const key = followSecret(kube, { namespace, name: KEY_SECRET }, keyringIn);
    const keyring = (await waitFor(`the operator to create the Secret ${KEY_SECRET}`, key)).current;
    await waitFor("the database to confirm the key", () => bindKey(db, keyring));
    const authority = await followAuthority(starting, namespace);

    const configuration = new Configuration();
    const sandboxes = new SandboxIndex();
    const tenants = new Tenants(kube, options.namespaceSelector);
    const source = new ConfigurationSource(kube, namespace, tenants, configuration);
    const keys = { user: options.userAnnotation, sandboxId: options.sandboxIdAnnotation };
    const podsSynced = watchSandboxes(kube, { podSelector, keys, tenants, sandboxes });
    acknowledge(kube, db, options.replica, source);
    watchOperator(kube, namespace);
    withdrawWithoutOperator(kube, watchRolePods(kube, namespace));
    const replicas = watchReplicaPods(kube, namespace);
    await waitFor("the list of pods", Promise.all([podsSynced, replicas.synced]));
    await waitFor("configuration from the operator", source.synced);

    const store = { db, keyring, bus, log: kube.log };
    const stopTending = await followKeys(kube, namespace, store);
    const member = await waitFor("the inject entries", () => joinReplicas(store, options.replica, sandboxes));

    const leaves: LeafSource = { contextFor: (...args) => authority.current.contextFor(...args) };
    const approvals = new Approvals(store);
    const gate = await startDataPlane({
      ...member,
      listen: options.listen,
      configuration,
      sandboxes,
      approvals,
      store: () => store,
      leaves,
      log: kube.log,
      metrics: starting.metrics,
      upstreamCa,
      parent: starting.parent,
      tracer: await tracerOf(process.env, { log: kube.log, upstreamCa, parent: starting.parent }),
      forbidden: [options.healthListen, options.startListen],
    });
    await gate.listenSocks(options.socksListen);
    await serveStartGate({
      listen: options.startListen,
      sandboxes,
      configuration,
      replicas,
      leaves,
      limits: gate.limits,
    });
    return {
      async stop(): Promise<void> {
        const deadline = performance.now() + options.drainSeconds * 1000;
        await gate.drain(options.drainSeconds * 1000);
        await approvals.close();
        await member.leave(deadline - performance.now());
        await stopTending();
      },
    };
  });
}
