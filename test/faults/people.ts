// Requests that need a person, and the people who answer them.
import { setTimeout } from "node:timers/promises";
import { requestOf } from "./world.ts";

/** What a person does with a request's first card. Any further card of that request is rejected. */
const ANSWERS = {
  approve: ({ decide }) => decide("APPROVED"),
  reject: ({ decide }) => decide("REJECTED"),
  grant: ({ decide }) => decide("session-grant"),
  ignore: () => {},
  contest: ({ decide, operators: [one, other] }) => Promise.all([decide("APPROVED", one), decide("REJECTED", other)]),
  late: ({ decide, expiresAt, offsetMs }) =>
    setTimeout(Math.max(0, Date.parse(expiresAt) - Date.now() + offsetMs)).then(() => decide("APPROVED")),
};

/** Watches each tenant's inbox, and answers as planned. */
export function startPeople(world, pollMs = 200) {
  const plans = new Map();
  const shown = new Set();
  const answering = new Set();
  let stopped = false;

  function answer(tenant, approval) {
    const plan = plans.get(requestOf(approval));
    if (!plan || shown.has(approval.id)) return;
    shown.add(approval.id);
    const how = plan.cards++ === 0 ? plan.answer : "reject";
    // As a person would, they try again when the API fails.
    async function decide(choice, via) {
      while (!((await world.decide(tenant, approval.id, choice, via)).status < 500) && !stopped) await setTimeout(500);
    }
    const done = Promise.resolve(ANSWERS[how]({ ...plan, ...approval, decide, operators: world.rig.operators }));
    answering.add(done);
    done.then(() => answering.delete(done));
  }

  const watching = world.tenants.map(async (tenant) => {
    for (; !stopped; await setTimeout(pollMs))
      for (const approval of (await world.listApprovals(tenant, "state=pending&")) ?? []) answer(tenant, approval);
  });

  function plan(how, more) {
    const id = world.newId();
    plans.set(id, { answer: how, cards: 0, ...more });
    return id;
  }

  return {
    plan,

    /** One request, from a client that waits, or hangs up and retries on another replica, or asks two at once. */
    async ask(tenant, dice) {
      const how = dice.pick([
        "approve",
        "approve",
        "approve",
        "reject",
        "contest",
        "contest",
        "late",
        "late",
        "ignore",
      ]);
      const id = plan(how, { offsetMs: dice.between(-80, 10) });
      const sandbox = ["late", "ignore"].includes(how) ? tenant.hasty : dice.pick(tenant.patient);
      const kind = dice.pick(["ask", "ask", "mcp-ask"]);
      const [one, other] = dice.shuffle(world.rig.dataplanes);
      const send = (replica, leaveAfterMs) => world.send(sandbox, replica, kind, { id, leaveAfterMs });
      const [client, leaveAfterMs] = [dice.pick(["waits", "waits", "retries", "twins"]), dice.between(5, 2 * pollMs)];
      if (client === "twins") return Promise.all([send(one), send(other)]);
      const first = await send(one, client === "retries" ? leaveAfterMs : undefined);
      return first.status ? [first] : [first, await send(other)];
    },

    async stop() {
      stopped = true;
      await Promise.all([...watching, ...answering]);
    },
  };
}
