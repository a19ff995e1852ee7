// Two tenants on two operators and three data planes, with everything that they say and hear written down.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { PLURALS } from "../../crds/names.ts";
import { until } from "../support/rig/part.ts";
import { startRig } from "../support/rig/rig.ts";
import { createClient } from "./client.ts";
import { createLedger, diceFor, now } from "./ledger.ts";
import { egressPolicies, TENANTS, tenantResources, versionedPolicy, WAYS_OUT } from "./manifests.ts";
import { HOST, startOrigins } from "./origins.ts";

export const SEED = process.env.FAULTS_SEED || randomBytes(4).toString("hex");
export const USERS = ["ada@example.com", "grace@example.com"];

export const report = (line) => process.stdout.write(`${line}\n`);
export const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;
export const requestOf = ({ request }) => /request-\d+/.exec(request.url + request.body?.content)?.[0];

export async function startWorld(role = {}) {
  report(`FAULTS_SEED=${SEED}`);
  // With no time to drain, a shutdown expires its approvals while people are deciding them.
  const dataplane = { ...role, args: ["--drain-seconds=0"] };
  const rig = await startRig({ operators: 2, dataplanes: 3, relayed: true, operator: role, dataplane });
  const ledger = createLedger();
  rig.relays.nats.tap((chunk) => ledger.seen.nats.push(`${chunk}`));
  const origins = await startOrigins(ledger, await rig.originLeaf([HOST]));
  const client = createClient(ledger, origins.ports, [await rig.gateCa(), rig.originCa]);
  const operators = diceFor(SEED, "operators");

  /** Never rejects: a call with no answer has no status. */
  async function api({ name, token }, method, path, body, via = operators.pick(rig.operators)) {
    const answer = await rig.api({ token, method, path: `${name}/${path}`, body, via }).catch(() => ({ text: "" }));
    // Lists of approvals are most of the text, and the last one is collected whole.
    if (!path.startsWith("approvals?state")) ledger.seen.api.push(answer.text);
    return answer;
  }

  function begin(setting, value) {
    const write = { setting, value, from: now() };
    ledger.writes.push(write);
    return write;
  }

  async function writeByApi(tenant, setting, value, ...call) {
    const write = begin(setting, value);
    const { status } = await api(tenant, ...call);
    if (status < 300) write.stored = now();
    if (status === 200 || status === 204) write.served = write.stored;
    return write.served !== undefined;
  }

  const settingOf = (kind, { namespace, user, name }) =>
    ({ own: `${namespace} ${user}`, entry: `${namespace} ${name}`, policy: namespace })[kind];

  /** Each resolves to whether every ready replica serves the change. */
  const changes = {
    own(tenant, sandbox, erase = false) {
      const path = `users/${sandbox.user}/credentials/ExternalApp/own`;
      if (erase) return writeByApi(tenant, settingOf("own", sandbox), "none", "DELETE", path);
      const token = origins.newSecret({ kind: "own", tenant: tenant.name, user: sandbox.user });
      return writeByApi(tenant, settingOf("own", sandbox), token, "PUT", path, { fields: { token } });
    },
    entry(tenant, sandbox) {
      const secret = origins.newSecret({ kind: "entry", tenant: tenant.name, sandbox: sandbox.name });
      const hosts = [`${HOST}:${origins.ports.entry}`];
      const body = { key: { value: secret, hosts, header: "Authorization", placeholder: "placeholder" } };
      return writeByApi(tenant, settingOf("entry", sandbox), secret, "PUT", `sandboxes/${sandbox.name}/inject`, body);
    },
    async oauth(tenant, { user }) {
      const fields = { ...origins.newGrant({ tenant: tenant.name, user }), expires_at: new Date().toISOString() };
      return (await api(tenant, "PUT", `users/${user}/credentials/ExternalApp/oauth`, { fields })).status === 200;
    },
    /** `check` runs before the next version is written, which would undo what it looks for. */
    async policy(tenant, check = async (_version) => true) {
      const write = begin(tenant.name, `v${++tenant.version}`);
      const policy = versionedPolicy(tenant.name, write.value);
      try {
        await rig.apply(policy);
        write.stored = now();
        await rig.served(policy);
        write.served = now();
        return await check(write.value);
      } catch {
        return false;
      }
    },
  };

  /** A tenant makes one change of a kind at a time, so that its changes have an order. */
  function change(kind, tenant, ...more) {
    tenant.changing[kind] = Promise.resolve(tenant.changing[kind]).then(() => changes[kind](tenant, ...more));
    return tenant.changing[kind];
  }

  async function addTenant(name) {
    const tenant = { name, token: await rig.addTenant(name), version: 0, changing: {} };
    const add = (sandbox, user, labels) => rig.addSandbox({ namespace: name, name: sandbox, user, labels });
    const patient = await Promise.all(USERS.map((user, index) => add(`agent-${index}`, user)));
    const hasty = await add("hasty", USERS[0], { hasty: "true" });
    await rig.serve(...tenantResources(origins, name));
    const setUp = (kind, sandbox) => until(`${name}'s ${kind}`, () => change(kind, tenant, sandbox));
    await Promise.all(patient.flatMap((sandbox) => ["own", "entry", "oauth"].map((kind) => setUp(kind, sandbox))));
    return Object.assign(tenant, { patient, hasty });
  }

  async function listApprovals(tenant, query) {
    const items = [];
    for (let cursor = ""; cursor !== undefined; ) {
      const { body, status } = await api(tenant, "GET", `approvals?${query}limit=200${cursor}`);
      if (status !== 200) return undefined;
      items.push(...body.items);
      cursor = body.next ? `&cursor=${body.next}` : undefined;
    }
    return items;
  }

  const roles = [...rig.dataplanes, ...rig.operators];
  const metricsOf = async ({ health }) =>
    (await fetch(`${health}/metrics`, { signal: AbortSignal.timeout(60_000) })).text();

  /** Collects what a restart or a later change would erase. */
  async function glance() {
    ledger.seen.metrics.push(...(await Promise.all(roles.map(metricsOf))));
    const read = async (path) => JSON.stringify(await rig.client.call({ path }));
    for (const plural of Object.values(PLURALS))
      ledger.seen.status.push(await read(`/apis/tidegate.dev/v1alpha1/${plural}`));
    ledger.seen.events.push(await read("/api/v1/events"));
  }

  await rig.apply(...egressPolicies(origins));
  const tenants = await Promise.all(TENANTS.map(addTenant));
  await rig.served(...egressPolicies(origins));
  return {
    ...{ rig, roles, ledger, origins, tenants, api, change, listApprovals, metricsOf, glance },
    ...client,
    isUpset: (id) => ledger.upsets.some(({ replica, to }) => replica === id && to === Infinity),
    addReader: ({ name: namespace }, name) =>
      rig.addSandbox({ namespace, name, user: USERS[0], labels: { reader: "true" } }),
    /** Tries each way out on every replica at once. The tunnels stay open for the next time. */
    leak: (sandbox) =>
      Promise.all(rig.dataplanes.flatMap((replica) => WAYS_OUT.map((kind) => client.send(sandbox, replica, kind)))),
    send: (sandbox, replica, kind, more) =>
      client.send(sandbox, replica, kind, { setting: settingOf(kind, sandbox), ...more }),

    async decide(tenant, approval, choice, via) {
      const submission = { approval, choice, from: now() };
      ledger.submissions.push(submission);
      const call = choice === "session-grant" ? [choice, { anyResource: true }] : ["decision", { decision: choice }];
      const { status } = await api(tenant, "POST", `approvals/${approval}/${call[0]}`, call[1], via);
      return Object.assign(submission, { status, to: now() });
    },

    /** Completes the ledger. Nothing may be in flight. */
    async collect() {
      await glance();
      ledger.seen.log = roles.map((any) => any.output());
      ledger.seen.database = [execFileSync("pg_dump", [rig.databaseUrl], { encoding: "utf8", maxBuffer: 2 ** 29 })];
      ledger.cards = [];
      for (const tenant of tenants)
        for (const approval of await until("the approvals", () => listApprovals(tenant, ""))) {
          const { id, session, decision, decidedVia, consumedAt } = approval;
          ledger.cards.push({
            id,
            session,
            decision,
            decidedVia,
            consumedAt,
            tenant: tenant.name,
            request: requestOf(approval),
          });
        }
    },

    async stop() {
      origins.close();
      await rig.stop({ keep: Boolean(process.env.FAULTS_KEEP) });
      if (process.env.FAULTS_KEEP) report(`The logs are in ${rig.folder}.`);
    },
  };
}
