// The target that a route under users/{user} names, as that user may see it.
import type { FastifyRequest } from "fastify";
import type { TargetRef } from "../../../crds/gated-action-policy.ts";
import type { Connectable } from "../../../lib/oauth/connectable.ts";
import { guardedFetch, networkOf, type Outbound, providerFetch } from "../../../lib/oauth/provider-fetch.ts";
import { mayUse } from "../../../lib/policy/judge/judge.ts";
import { personalOf, type TargetConfig } from "../../../lib/policy/model/config.ts";
import type { PersonalConfig } from "../../../lib/policy/model/credential-config.ts";
import type { Site } from "../browser.ts";
import { ApiError } from "../errors.ts";
import type { Sandboxes } from "../sandboxes.ts";
import { NAME } from "../schema.ts";
import { TARGET_REF } from "../shapes.ts";
import type { ConfigOf } from "./targets.ts";

export interface UserOptions extends Site {
  sandboxes: Sandboxes;
  configOf: ConfigOf;
  outbound: Outbound;
}

export type ByUser = { Params: { user: string } };
export type ByTarget = { Params: { user: string } & TargetRef };

export const PARAMS = { type: "object", properties: { user: NAME } };
export const TARGET_PARAMS = { type: "object", properties: { user: NAME, kind: TARGET_REF.kind, name: NAME } };

/** Throws unless the user can have a credential of their own for it. */
export function findTarget(
  { configOf }: UserOptions,
  { tenant, params }: FastifyRequest<ByUser>,
  { kind, name }: TargetRef,
): { target: TargetConfig; personal: PersonalConfig } {
  const target = configOf(tenant)?.targets.find((any) => any.kind === kind && any.name === name);
  if (!target || !mayUse(target, params.user))
    throw new ApiError("not_found", `The namespace ${tenant.name} has no enabled ${kind} ${name} for ${params.user}.`);
  if (target.closed) throw new ApiError("not_connectable", `The ${kind} ${name} is closed, because ${target.closed}.`);
  const personal = personalOf(target);
  if (!personal && target.credential.personal)
    throw new ApiError("not_connectable", `The ${kind} ${name} has the platform's credential, and takes no other.`);
  if (!personal)
    throw new ApiError("not_connectable", `The ${kind} ${name} takes no credential: its auth has no field.`);
  return { target, personal };
}

/** Throws unless the user can connect it by OAuth now. */
export function connectable(options: UserOptions, request: FastifyRequest<ByUser>, ref: TargetRef): Connectable {
  const { tenant, params, socket } = request;
  const { target, personal } = findTarget(options, request, ref);
  const { oauth, fault } = personal;
  const { kind, name } = target;
  if (!oauth)
    throw new ApiError("not_connectable", `The ${kind} ${name} has no oauth. Store the user's fields instead.`);
  if (fault) throw new ApiError("not_connectable", `The ${kind} ${name} cannot be connected while ${fault}.`);
  const self = { host: socket.localAddress ?? "", port: socket.localPort ?? 0 };
  const network = networkOf(options.outbound, options.sandboxes.cluster(), () => [self]);
  const fetch = providerFetch(network, tenant, target);
  // Without a console URL, the caller chooses the host.
  const publicFetch = options.consoleUrl ? guardedFetch(network, () => [{ kind: "global" }]) : fetch;
  const owner = { namespaceUid: tenant.uid, user: params.user, target: { kind, name } };
  return { owner, provider: target.provider, personal, oauth, fetch, publicFetch };
}
