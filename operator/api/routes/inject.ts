import type { FastifyContextConfig, FastifyInstance, FastifyRequest } from "fastify";
import { checkCoverage } from "../../../lib/inject/coverage.ts";
import type { EntryOwner } from "../../../lib/inject/entry.ts";
import { parseChanges, showEntries } from "../../../lib/inject/parse.ts";
import { eraseEntries, readEntries, writeEntries } from "../../../lib/inject/stored-entries.ts";
import { selectEgress } from "../../../lib/policy/match/egress.ts";
import { knownEverywhere } from "../../../lib/replicas/sightings.ts";
import type { Sandbox } from "../../../lib/sandbox/sandbox.ts";
import { acknowledged } from "../../../lib/store/revisions.ts";
import type { Store } from "../../../lib/store/store.ts";
import type { Permission } from "../caller.ts";
import { ApiError } from "../errors.ts";
import { route } from "../route.ts";
import type { Sandboxes } from "../sandboxes.ts";
import { object } from "../schema.ts";
import { BOOLEAN, ERASED, listOf, mapOf, orNull, STRING, shape } from "../shapes.ts";

type ById = { Params: { id: string } };

const PATH = "/sandboxes/:id/inject";
/**
 * Room for every entry at its largest, even if each byte of each value is written as \uXXXX.
 * @limit api :: A body with inject entries :: {BODY_LIMIT bytes} :: 413 `body_too_large`
 */
const BODY_LIMIT = 4 * 1024 * 1024;

const STORED_BYTES = 1024 * 1024;

const WRITES = [
  { method: "PUT", verb: "update", mode: "replace" },
  { method: "PATCH", verb: "patch", mode: "merge" },
] as const;

const HOSTS = { hosts: listOf(STRING) };
const PLACE = { header: STRING, query: STRING, placeholder: STRING, body: BOOLEAN };
const CHANGES = mapOf(orNull(shape({ value: STRING, ...HOSTS }, PLACE)));
const ENTRIES = mapOf(shape(HOSTS, PLACE));

const needing = (verb: Permission["verb"], resource = "sandboxes/inject"): FastifyContextConfig => ({
  permission: { verb, resource },
});

export function injectRoutes(app: FastifyInstance, store: Store, sandboxes: Sandboxes): void {
  route<ById>(app, "GET", "/sandboxes/:id", {
    summary: "Read a sandbox's user",
    description: "It answers 202, with no `user`, until every ready replica agrees.",
    config: needing("get", "sandboxes"),
    querystring: object({}),
    response: {
      200: shape({ id: STRING, user: orNull(STRING) }),
      202: shape({ id: STRING }),
    },
    async handler(request, reply) {
      const { owner, pods } = await findOwner(sandboxes, request);
      const agreed = await knownEverywhere(store, pods, sandboxes.readyReplicas);
      return agreed ? { id: owner.sandbox, user: owner.user ?? null } : reply.code(202).send({ id: owner.sandbox });
    },
  });

  route<ById>(app, "GET", PATH, {
    summary: "List inject entries, without values",
    config: needing("get"),
    querystring: object({}),
    response: { 200: ENTRIES },
    async handler(request) {
      const { owner } = await findOwner(sandboxes, request);
      return showEntries(await readEntries(store, owner));
    },
  });

  for (const { method, verb, mode } of WRITES) {
    route<ById>(app, method, PATH, {
      summary: `Write inject entries (${mode})`,
      description:
        "PUT replaces all entries. PATCH replaces those that it names, each whole, and null deletes one. 202 " +
        "means that the change is stored, but a replica has not confirmed it within three seconds.",
      config: { ...needing(verb), stores: STORED_BYTES, describedBody: CHANGES },
      querystring: object({}),
      response: { 200: ENTRIES, 202: ENTRIES },
      bodyLimit: BODY_LIMIT,
      async handler(request, reply) {
        const { tenant, caller } = request;
        const { owner, pods } = await findOwner(sandboxes, request);
        const changes = parseChanges(request.body);
        // Only what is written is checked, so that a narrower policy never stands in the way of a deletion.
        for (const { labels } of pods) {
          const egress = selectEgress(sandboxes.cluster(), tenant.labels, labels);
          for (const entry of changes.values()) if (entry) checkCoverage(entry, egress);
        }
        const { entries, revision } = await writeEntries(store, owner, changes, mode);
        const { sandbox, user } = owner;
        const names = entries.map(({ name }) => name);
        store.log.info({ event: "entries_changed", namespace: tenant.name, sandbox, user, by: caller.name, names });
        // A replica that has the entries but does not yet know the pod's user would not act on them.
        const served = await Promise.all([
          acknowledged(store.db, revision, sandboxes.readyReplicas),
          knownEverywhere(store, pods, sandboxes.readyReplicas).catch(() => false),
        ]);
        return reply.code(served.every(Boolean) ? 200 : 202).send(showEntries(entries));
      },
    });
  }

  // It needs no pod, so that entries can be revoked while their sandbox is away.
  route<ById>(app, "DELETE", PATH, {
    summary: "Delete all inject entries",
    description: "It deletes the id's entries under every user, and needs no pod.",
    config: needing("delete"),
    querystring: object({}),
    response: ERASED,
    async handler({ tenant, caller, params: { id: sandbox } }, reply) {
      const revision = await eraseEntries(store, tenant.uid, sandbox);
      store.log.info({ event: "entries_changed", namespace: tenant.name, sandbox, by: caller.name, names: [] });
      return reply.code((await acknowledged(store.db, revision, sandboxes.readyReplicas)) ? 204 : 202).send();
    },
  });
}

/** Pods with one id and one user share their entries. A terminating pod yields its id to a new one. */
async function findOwner(
  sandboxes: Sandboxes,
  { tenant, params: { id } }: FastifyRequest<ById>,
): Promise<{ owner: EntryOwner; pods: Sandbox[] }> {
  const all = await sandboxes.find(tenant.name, id);
  const running = all.filter(({ terminating }) => !terminating);
  const pods = running.length > 0 ? running : all;
  const [first] = pods;
  if (!first) throw new ApiError("not_found", `There is no sandbox ${id} in the namespace ${tenant.name}.`);
  if (pods.some(({ user }) => user !== first.user))
    throw new ApiError("ambiguous_sandbox", `Pods of different users have the sandbox id ${id}. Give each its own.`);
  return { owner: { namespaceUid: tenant.uid, sandbox: id, user: first.user }, pods };
}
