import type { FastifyInstance, FastifyRequest } from "fastify";
import { LABELS } from "../../../crds/names.ts";
import type { Sandbox } from "../../../lib/sandbox/sandbox.ts";
import type { StopReport, Subject, Whom } from "../../../lib/stops/stop.ts";
import { covers, hasStopLabel, namesOf, subjectOf } from "../../../lib/stops/stop.ts";
import { listStops, resume, type StopRow, shownStop, stop } from "../../../lib/stops/stored-stops.ts";
import { confirmStops } from "../../../lib/store/revisions.ts";
import type { Store } from "../../../lib/store/store.ts";
import { STOP_KINDS } from "../../../lib/store/tables/approvals.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import type { Sandboxes } from "../sandboxes.ts";
import { NAME, object, TEXT } from "../schema.ts";
import { BOOLEAN, INSTANT, listOf, orNull, pageOf, STRING, shape } from "../shapes.ts";
import { checkMayLift, isPlatform, RESUME, STOP } from "../stop-rights.ts";

type Order = { Body: Whom & { reason?: string } };

const ORDER = object({ sandbox: NAME, user: NAME, all: { enum: [true] }, reason: TEXT });

const SHOWN = shape({
  ...{ id: STRING, namespace: STRING, kind: { enum: STOP_KINDS }, name: orNull(STRING) },
  ...{ via: { enum: ["api", "label"] }, platform: BOOLEAN, by: orNull(STRING), reason: orNull(STRING) },
  stoppedAt: INSTANT,
});

const REPORT = shape({
  ...{ stops: listOf(SHOWN), sandboxes: listOf(STRING), remaining: listOf(SHOWN) },
  ...{ confirmed: BOOLEAN, unconfirmed: listOf(STRING) },
});

function orderedSubject({ body }: FastifyRequest<Order>): Subject {
  if ([body.sandbox, body.user, body.all].filter(Boolean).length === 1) return subjectOf(body);
  throw new ApiError("bad_request", "The body must have exactly one of sandbox, user and all.");
}

export function stopRoutes(app: FastifyInstance, store: Store, sandboxes: Sandboxes): void {
  const { db } = store;
  const sandboxesOf = async (namespace: string, subject: Subject): Promise<Sandbox[]> =>
    (await sandboxes.within(namespace)).filter((sandbox) => covers(subject, sandbox));

  async function report(revision: number, rows: StopRow[], pods: Sandbox[], left: StopRow[] = []): Promise<StopReport> {
    const ids = [...new Set(pods.map(({ id }) => id))].sort();
    const confirmation = await confirmStops(db, revision, sandboxes.readyReplicas);
    return { stops: rows.map(shownStop), sandboxes: ids, remaining: left.map(shownStop), ...confirmation };
  }

  route(app, "GET", "/stops", {
    summary: "List the stops in force, newest first",
    config: { permission: { verb: "list", resource: "stops" }, personal: true },
    querystring: object({}),
    response: { 200: pageOf(SHOWN) },
    async handler({ tenant, only }) {
      const rows = await listStops(db, tenant.uid);
      if (!only || rows.length === 0) return { items: rows.map(shownStop), next: null };
      const theirs = [{ id: "", user: only.name }, ...(await sandboxesOf(tenant.name, subjectOf({ user: only.name })))];
      return { items: rows.filter((row) => theirs.some((any) => covers(row, any))).map(shownStop), next: null };
    },
  });

  route<Order>(app, "POST", "/stop", {
    summary: "Stop a sandbox, a user's sandboxes or all, and wait for every replica to confirm it",
    description:
      "Give exactly one of `sandbox`, `user` and `all`. After three seconds the answer names the `unconfirmed` " +
      "replicas. It is safe to repeat. A tenant may have 1,000 stops in force.",
    config: { permission: STOP },
    body: ORDER,
    response: { 200: REPORT },
    async handler(request) {
      const { tenant, caller, body } = request;
      const subject = orderedSubject(request);
      const act = { by: caller.name, via: "api", reason: body.reason, platform: await isPlatform(caller) } as const;
      const finding = sandboxesOf(tenant.name, subject);
      // Only a sandbox's stop depends on the list of pods, which can be slow or fail.
      const known = finding.catch(() => []);
      if (subject.kind === "sandbox") {
        subject.names = (await finding).flatMap(namesOf);
        // A slip of the finger must not pass for a stop.
        if (subject.names.length === 0)
          throw new ApiError("not_found", `There is no sandbox ${body.sandbox} in the namespace ${tenant.name}.`);
      }
      const { row, revision } = await stop(store, tenant, subject, act);
      return report(revision, [row], await known);
    },
  });

  route<Order>(app, "POST", "/resume", {
    summary: "Lift the stops of a sandbox or a user, or that of the whole namespace",
    description:
      "Give exactly one of `sandbox`, `user` and `all`. `remaining` has the other stops that still hold for it." +
      " It is safe to repeat.",
    config: { permission: RESUME },
    body: ORDER,
    response: { 200: REPORT },
    async handler(request) {
      const { tenant, caller, body } = request;
      const subject = orderedSubject(request);
      const [rows, pods] = await Promise.all([listStops(db, tenant.uid, subject), sandboxesOf(tenant.name, subject)]);
      await checkMayLift(caller, rows);
      const labelled = subject.kind === "sandbox" && pods.find(hasStopLabel);
      if (labelled) {
        const message = `${labelled.name ?? labelled.id} has the label ${LABELS.stop}. Remove that first. Nothing was resumed.`;
        throw new ApiError("labelled", message);
      }
      const revision = await resume(store, rows, { by: caller.name, via: "api", reason: body.reason });
      const holds = (row: StopRow): boolean =>
        row.kind === "namespace" || subject.kind === "namespace" || pods.some((pod) => covers(row, pod));
      return report(revision, rows, pods, (await listStops(db, tenant.uid)).filter(holds));
    },
  });
}
