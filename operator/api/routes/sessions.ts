import type { FastifyInstance } from "fastify";
import type { TargetRef } from "../../../crds/gated-action-policy.ts";
import { announce } from "../../../lib/approvals/announce.ts";
import { approveCovered, expireLapsed, inNamespace } from "../../../lib/approvals/record-decision.ts";
import { deleteSession, putSession, type Session } from "../../../lib/approvals/sessions.ts";
import { UNTAGGED } from "../../../lib/sandbox/sandbox.ts";
import type { Store } from "../../../lib/store/store.ts";
import { USUAL_BODY_BYTES } from "../limits/turns.ts";
import { route } from "../route.ts";
import { matching, NAME, object, parseTime, TIME } from "../schema.ts";
import { INSTANT, listOf, NO_CONTENT, orNull, STRING, shape, TARGET_REF } from "../shapes.ts";

type ById = { Params: { id: string } };
type Body = { user: string; preApproved?: TargetRef[]; expiresAt?: string | null };

// An id travels as the user name in a proxy URL. With no colon, it cannot look like a sandbox's own "pod:UID".
const ID = matching(
  `^(?!${UNTAGGED}$)[A-Za-z0-9][A-Za-z0-9._~-]{0,127}$`,
  `up to 128 letters, digits and ._~- that start with a letter or digit, and not "${UNTAGGED}"`,
);

const TARGET = object({ kind: TARGET_REF.kind, name: NAME }, ["kind", "name"]);

const SESSION = object(
  {
    user: NAME,
    preApproved: { type: "array", maxItems: 256, items: TARGET },
    expiresAt: { ...TIME, nullable: true },
  },
  ["user"],
);

const SHOWN = shape({ id: STRING, user: STRING, preApproved: listOf(TARGET), expiresAt: orNull(INSTANT) });

export function sessionRoutes(app: FastifyInstance, store: Store): void {
  const params = { type: "object", properties: { id: ID } };

  route<ById & { Body: Body }>(app, "PUT", "/sessions/:id", {
    summary: "Create or replace a session",
    description:
      "The ASK actions of `preApproved` targets pass at once, also those that wait now. Without `expiresAt` it " +
      "lasts until it is deleted. A live session keeps its grants and approvals only if its user stays the " +
      "same.",
    config: { permission: { verb: "update", resource: "sessions" }, stores: USUAL_BODY_BYTES },
    params,
    body: SESSION,
    response: { 200: SHOWN },
    async handler({ tenant, caller, params, body }) {
      const expiresAt = parseTime(body.expiresAt, "body.expiresAt") ?? null;
      const session: Session = { id: params.id, user: body.user, preApproved: body.preApproved ?? [], expiresAt };
      await putSession(store.db, tenant.uid, session, caller.name);
      await expireLapsed(store, inNamespace(tenant.uid));
      announce(store, await approveCovered(store.db, inNamespace(tenant.uid)));
      return session;
    },
  });

  route<ById>(app, "DELETE", "/sessions/:id", {
    summary: "End a session",
    description: "Its pending approvals expire, and its grants end. It is 204 also if there was none.",
    config: { permission: { verb: "delete", resource: "sessions" } },
    params,
    response: NO_CONTENT,
    async handler({ tenant, params }, reply) {
      await deleteSession(store.db, tenant.uid, params.id);
      await expireLapsed(store, inNamespace(tenant.uid));
      return reply.code(204).send();
    },
  });
}
