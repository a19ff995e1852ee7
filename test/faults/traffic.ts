// What two tenants do all day. Each actor repeats one step, and goes on whatever fails.
import { setMaxListeners } from "node:events";
import { setTimeout } from "node:timers/promises";
import { diceFor, now } from "./ledger.ts";
import { BUDGETS, resource } from "./manifests.ts";
import { CACHED } from "./promises.ts";
import { SEED, USERS } from "./world.ts";

const PLAIN = [...CACHED, "oauth", "oauth", "minted", "policy", "policy", "deny", "mcp-deny", "blocked"];

async function plain({ world, tenant, dice }) {
  const [kind, sandbox, replica] = [PLAIN, tenant.patient, world.rig.dataplanes].map(dice.pick);
  const needs = kind === "policy" ? `v${tenant.version - dice.pick([0, 0, 1, 2])}` : undefined;
  const { text } = await world.send(sandbox, replica, kind, { needs, fresh: dice.between(0, 10) < 1 });
  if (kind === "oauth" && text.includes("connect it again")) await world.change("oauth", tenant, sandbox);
}

/** All replicas at once, so that they compete for the last of a budget. */
async function spend({ world, tenant, dice }) {
  const kind = dice.pick(Object.keys(BUDGETS));
  const amount = () => Math.ceil(dice.between(0, dice.pick([10, 200])));
  await Promise.all(
    world.rig.dataplanes.map((replica) => world.send(dice.pick(tenant.patient), replica, kind, { amount: amount() })),
  );
}

const ask = ({ people, tenant, dice }) => people.ask(tenant, dice);

/** Both tenants count their sessions alike, so the same ids are live in both. */
async function grant({ world, people, tenant, dice, round }) {
  const [session, sandbox] = [`chat-${round}`, dice.pick(tenant.patient)];
  if ((await world.api(tenant, "PUT", `sessions/${session}`, { user: sandbox.user })).status !== 200) return;
  const send = (how) =>
    world.send(sandbox, dice.pick(world.rig.dataplanes), "granted", { session, id: people.plan(how) });
  await send("grant");
  await Promise.all([send("reject"), send("reject")]);
  const { status } = await world.api(tenant, "DELETE", `sessions/${session}`);
  if (status === 204) world.ledger.endedSessions[`${tenant.name}/${session}`] = now();
  await send("approve");
}

/** The request that follows a write at once is the one most likely to meet a stale replica. */
async function write({ world, tenant, dice }) {
  const [kind, sandbox, erase] = [["own", "entry"], tenant.patient, [true, false, false]].map(dice.pick);
  await world.change(kind, tenant, sandbox, erase);
  await Promise.all(world.rig.dataplanes.map((replica) => world.send(sandbox, replica, kind)));
}

async function policy({ world, tenant }) {
  await world.change("policy", tenant);
  const needs = `v${tenant.version - 1}`;
  await Promise.all(world.rig.dataplanes.map((replica) => world.send(tenant.patient[0], replica, "policy", { needs })));
}

/** Short-lived sandboxes of either tenant, one after another at the same address. */
async function churn({ world, dice, round }) {
  const { rig } = world;
  const [tenant, user] = [world.tenants, USERS].map(dice.pick);
  const options = { namespace: tenant.name, name: `brief-${round}`, user, address: "127.0.0.77" };
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { namespace: tenant.name, name: options.name } };
  const from = now();
  const sandbox = await rig.addSandbox(options).catch(() => undefined);
  const isKnown = async () => (await world.api(tenant, "GET", `sandboxes/${sandbox.name}`)).status === 200;
  if (sandbox && (await isKnown()) && (await world.change("entry", tenant, sandbox))) {
    // As with the start gate and a Service: only the replicas that were ready know it, and only they get its traffic.
    const ready = rig.dataplanes.filter(({ id, unreadyAt }) => unreadyAt < from && !world.isUpset(id));
    for (const replica of ready)
      for (const kind of ["always", "entry", "splice"]) await world.send(sandbox, replica, kind);
  }
  while (
    !(await rig.remove(pod).then(
      () => true,
      () => false,
    ))
  )
    await setTimeout(500);
  if (sandbox) world.hangUp(sandbox);
  await world.api(tenant, "DELETE", `sandboxes/${options.name}/inject`);
}

/** A new sandbox tries to get out on every replica before it reads mail on one, meanwhile, and at once afterwards. */
async function read({ world, dice, round }) {
  const tenant = dice.pick(world.tenants);
  const sandbox = await world.addReader(tenant, `reader-${round}`).catch(() => undefined);
  if (!sandbox) return;
  await world.leak(sandbox);
  const reading = world.send(sandbox, dice.pick(world.rig.dataplanes), "mail");
  await Promise.all([world.leak(sandbox), reading.then(() => world.leak(sandbox))]);
  world.hangUp(sandbox);
  const metadata = { namespace: tenant.name, name: sandbox.name };
  await world.rig.remove({ apiVersion: "v1", kind: "Pod", metadata }).catch(() => {});
}

/** The second tenant breaks its own resources, and calls for the first one's things. */
async function trespass({ world, dice }) {
  const [victim, vandal] = world.tenants;
  const { ledger, rig } = world;
  const broken = resource("ExternalApp", vandal.name, "broken", {
    urls: ["https://broken.test/*"],
    credentials: { secretRef: { name: dice.pick(["always", "client", "missing"]) } },
    auth: { headers: { Authorization: dice.pick(["Bearer {absent}", "Bearer {token}"]) } },
  });
  await dice
    .pick([rig.apply, rig.apply, rig.remove])(broken)
    .catch(() => {});
  const [approval] = (await world.listApprovals(victim, "state=pending&")) ?? [];
  const disguised = { name: victim.name, token: vandal.token };
  const calls = [
    [disguised, "DELETE", `users/${USERS[0]}/credentials/ExternalApp/own`],
    [disguised, "GET", "approvals"],
    ...(approval ? [vandal, disguised] : []).map((as) => [
      as,
      "POST",
      `approvals/${approval.id}/decision`,
      { decision: "APPROVED" },
    ]),
  ];
  for (const call of calls) {
    const { status } = await world.api(...call);
    if (status) ledger.trespasses.push({ call: `${call[1]} ${call[2]}`, status });
  }
}

/** Each with its mean pause in milliseconds. */
const OF_EACH_TENANT = [
  [plain, 80],
  [plain, 80],
  [ask, 400],
  [ask, 400],
  [spend, 700],
  [grant, 1500],
  [write, 700],
  [policy, 1500],
];
const OF_BOTH = [
  [churn, 1000],
  [read, 2500],
  [trespass, 2000],
];

/** `slowness` stretches every pause. Returns what stops the traffic, once each step in hand has ended. */
export function startTraffic(world, people, slowness = 1) {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const actors = [...world.tenants.flatMap((tenant) => OF_EACH_TENANT.map((actor) => [...actor, tenant])), ...OF_BOTH];
  const running = actors.map(async ([step, pauseMs, tenant], index) => {
    const dice = diceFor(SEED, `actor ${index}`);
    for (let round = 0; !stop.signal.aborted; round++) {
      await step({ world, people, tenant, dice, round });
      await setTimeout(dice.between(0, 2 * pauseMs * slowness), undefined, stop).catch(() => {});
    }
  });
  return async () => {
    stop.abort();
    await Promise.all(running);
  };
}
