import { createSecureContext } from "node:tls";
import { createOutbound } from "../../dataplane/relay/dial.ts";
import { startLoop } from "../../lib/async/loop.ts";
import type { Endpoint } from "../../lib/endpoint.ts";
import { KubeClient } from "../../lib/kube/client.ts";
import { Election } from "../../lib/kube/election.ts";
import { broughtIn, type Followed, followSecret } from "../../lib/kube/key-secrets.ts";
import { OPERATOR_LEASE } from "../../lib/kube/operator-down.ts";
import { differInImage, watchRolePods } from "../../lib/kube/replica-pods.ts";
import { reasonOf } from "../../lib/kube/retry.ts";
import { Tenants } from "../../lib/kube/tenants.ts";
import { measureLeadership } from "../../lib/metrics/gauges.ts";
import { DAY_MS } from "../../lib/pki/authority.ts";
import type { KeyType } from "../../lib/pki/key-type.ts";
import type { RootSource, Roots } from "../../lib/pki/roots.ts";
import { catalogOf } from "../../lib/policy/match/catalog.ts";
import type { UrlPattern } from "../../lib/policy/model/config.ts";
import { exceptSandboxes, kubeCallers, kubeRights, kubeUsers, runsSandbox } from "../../operator/api/kube-callers.ts";
import { kubeConfigs } from "../../operator/api/kube-configs.ts";
import { kubeSandboxes } from "../../operator/api/kube-sandboxes.ts";
import { startApi, type Tls } from "../../operator/api/server.ts";
import { Compiler } from "../../operator/compiler/compiler.ts";
import { startControllers } from "../../operator/controllers/controllers.ts";
import { ensureAuthority, ensureKey } from "../../operator/controllers/keys.ts";
import { kubeChannels } from "../../operator/notifications/kube-channels.ts";
import { startNotifier } from "../../operator/notifications/notifier.ts";
import { startWebhook } from "../../operator/webhook/server.ts";
import type { SandboxSettings } from "../../operator/webhook/wiring.ts";
import { type ConsoleOptions, ownHosts, siteOptions } from "../console-options.ts";
import { explainInWorker } from "../explain/in-worker.ts";
import type { RoleOptions } from "./options.ts";
import { followAuthority, followKeys, runRole, type Starting } from "./role.ts";

export interface OperatorOptions extends RoleOptions, ConsoleOptions {
  oidcRbacPrefix?: string;
  apiListen: Endpoint;
  webhookListen: Endpoint;
  sandboxSettings?: SandboxSettings;
  aggregatedApi?: boolean;
  apiHost?: string[];
  apiTlsSecret?: string;
  caSecret?: string;
  caKeyType?: KeyType;
  internalCidr?: string[];
  registry?: UrlPattern[];
  seedApp?: string[];
  retentionDays?: number;
}

/** The API and the webhook run on every replica, and the controllers on the one that holds the Lease. */
export function runOperator(options: OperatorOptions): Promise<never> {
  const stranger = options.seedApp?.find((name) => !catalogOf(name)?.oauth);
  if (stranger !== undefined) throw new Error(`--seed-app ${stranger}: that is no built-in provider with OAuth.`);
  return runRole(options, async (starting) => {
    const { kube, db, bus, upstreamCa, parent, waitFor } = starting;
    const { namespace, namespaceSelector, internalCidr: internalCidrs = [], seedApp: seedApps } = options;
    const keyring = await waitFor("the encryption key", () => ensureKey(kube.client, namespace, db));
    const store = { db, bus, log: kube.log, keyring };
    const stopTending = await followKeys(kube, namespace, store);
    const { caSecret: name, caKeyType: keyType } = options;
    const brought = name
      ? await waitFor(`the Secret ${name}`, followSecret(kube, { namespace, name }, broughtIn))
      : undefined;
    const apiHosts = options.apiTlsSecret ? undefined : apiHostsOf(options);
    const rootSource = (): RootSource => ({ keyType, brought: brought?.current, apiHosts });
    await waitFor("the CA", () => ensureAuthority(kube.client, namespace, rootSource()));
    const authority = await followAuthority(starting, namespace);

    const tenants = new Tenants(kube, namespaceSelector);
    await waitFor("the list of namespaces", tenants.synced);
    const certificate = await apiCertificate(starting, options, authority);
    // With connections of its own, a flood of callers cannot delay the Lease or the controllers.
    const client = new KubeClient();
    const keys = { user: options.userAnnotation, sandboxId: options.sandboxIdAnnotation };
    const sandboxes = await waitFor(
      "the data plane's pods",
      kubeSandboxes(kube, { ...options, keys, tenants, client }),
    );
    const outbound = createOutbound(upstreamCa, parent);
    const explainer = explainInWorker();
    const api = await startApi({
      ...siteOptions(options),
      listen: options.apiListen,
      store,
      sandboxes,
      configOf: await waitFor("the compiled configuration", kubeConfigs(kube, namespace)),
      authenticate: exceptSandboxes(kubeCallers(client), client, options.podSelector),
      rights: kubeRights(client, options.oidcRbacPrefix),
      namespaces: () => tenants.all(),
      outbound,
      explain: explainer.explain,
      tls: await certificate.get(),
    });
    const notifier = startNotifier({
      ...(await waitFor("the notification channels", kubeChannels(kube, namespace, tenants))),
      store,
      outbound,
      consoleUrl: options.consoleUrl,
      cluster: () => sandboxes.cluster(),
      forbidden: () => [options.apiListen, options.webhookListen, options.healthListen],
    });
    const renewals = startLoop(async () => api.setTls(await certificate.get()), {
      everyMs: DAY_MS,
      failed: (error) => kube.log.error({ event: "renewal_failed", reason: reasonOf(error) }),
    });
    certificate.source.onChange(kube.signal, renewals.wake);

    const { webhookListen, sandboxSettings: settings, userAnnotation } = options;
    const compiler = new Compiler();
    const roles = watchRolePods(kube, namespace);
    await waitFor("the replicas' pods", roles.synced);
    const admitting = new KubeClient();
    const isSandbox = (caller: string): Promise<boolean> => runsSandbox(admitting, options.podSelector, caller);
    const admission = {
      upgrading: () => differInImage(roles.all()),
      compiler,
      client: admitting,
      stops: { store, tenants, keys, callerOf: kubeUsers(admitting), isSandbox },
      namespace,
      userAnnotation,
      generation: () => authority.current.generation,
    };
    const authenticate = exceptSandboxes(kubeUsers(client), client, options.podSelector);
    const aggregation = options.aggregatedApi ? { api: api.serve, authenticate, pods: roles } : undefined;
    const registering = settings && startWebhook(kube, webhookListen, { ...admission, settings }, aggregation);
    const webhook = registering && (await waitFor("the webhook's registration", registering));

    const beginTerm = measureLeadership(starting.metrics);
    const candidacy = new AbortController();
    const housekeeping = { retentionDays: options.retentionDays, owners: sandboxes.owners };
    const controllers = {
      namespace,
      namespaceSelector,
      podSelector: options.podSelector,
      internalCidrs,
      registries: options.registry,
      seedApps,
      ownHosts: ownHosts(options),
      upstreamCa,
      store,
      authority,
      housekeeping,
      compiler,
    };
    const election = new Election(
      { ...kube, client: new KubeClient(), signal: candidacy.signal },
      {
        namespace,
        name: OPERATOR_LEASE,
        identity: options.replica,
        lead: (signal) =>
          startControllers({ ...kube, signal }, { ...controllers, rootSource, faults: beginTerm(signal) }),
      },
    );
    return {
      unready: () => election.failure(),
      async stop(): Promise<void> {
        candidacy.abort();
        await Promise.all([election.ended, api.close(), notifier.close(), webhook?.close(), stopTending()]);
        explainer.close();
      },
    };
  });
}

/** Loopback is for kubectl port-forward. */
const apiHostsOf = ({ apiHost = [] }: OperatorOptions): string[] => [...apiHost, "localhost", "127.0.0.1", "::1"];

/** Callers send bearer tokens, so the API always speaks TLS: with the platform's certificate, or one from our CA. */
async function apiCertificate(
  { kube, waitFor }: Starting,
  options: OperatorOptions,
  authority: Followed<Roots>,
): Promise<{ source: Followed<unknown>; get(): Promise<Tls> }> {
  const { namespace, apiTlsSecret: name } = options;
  if (!name) return { source: authority, get: () => authority.current.issue(apiHostsOf(options)) };
  const source = await waitFor(`the Secret ${name}`, followSecret(kube, { namespace, name }, tlsIn));
  return { source, get: async () => source.current };
}

function tlsIn({ "tls.crt": cert, "tls.key": key }: Record<string, string>): Tls {
  if (!cert || !key) throw new Error("It needs the keys tls.crt and tls.key.");
  // Throws if they are not PEM or do not belong together.
  createSecureContext({ cert, key });
  return { cert, key };
}
