// Puts the cluster into the state that a run needs, before its clock starts, and back afterwards.
import type { Manifest } from "../../test/support/rig/kubernetes.ts";
import { until } from "../../test/support/rig/part.ts";
import { HOSTS } from "../calls.ts";
import { type Cluster, EGRESS, egressTo, githubIn, startCluster } from "../tidegate.ts";
import { NAMESPACE } from "./manifests.ts";
import type { Case, Work } from "./works.ts";

const INJECT = "sandboxes/agent/inject";

export interface Stage {
  cluster: Cluster;
  /** In force in every run. */
  manifests: Manifest[];
  /** `send` sends one request. What it returns undoes the changes. */
  set(work: Work, one: Case, hosts: string[], send: () => Promise<unknown>): Promise<() => Promise<void>>;
}

/** Real requests would take minutes to make a long history, so the last one's approval is copied. */
const COPY_APPROVAL = `
  insert into approvals
  select copy.* from (select a from approvals a where decided_via = 'SESSION_GRANT' limit 1) one,
    generate_series(1, $1::int) n,
    jsonb_populate_record(one.a, jsonb_build_object('id', md5(n || clock_timestamp()::text)::uuid)) copy`;
const KEEP_ONE = `
  delete from approvals where decided_via = 'SESSION_GRANT' and id <> (
    select id from approvals where decided_via = 'SESSION_GRANT' limit 1)`;
const UNSETTLED = "select from approvals where settled_at is null";

export async function startStage(works: Work[]): Promise<Stage> {
  const cluster = await startCluster();
  const { rig, database } = cluster;
  const token = await rig.addTenant(NAMESPACE);
  await rig.addSandbox({ namespace: NAMESPACE, name: "agent", user: "ada@example.com", address: "127.0.0.1" });
  const manifests = [EGRESS, ...githubIn(NAMESPACE), ...new Set(works.flatMap((work) => work.manifests ?? []))];
  await rig.apply(...manifests);

  /** Repeats the call until every replica has confirmed it. */
  const api = <T>(method: string, path: string, body?: object): Promise<NonNullable<T>> =>
    until(`${method} ${path}`, async () => {
      const answer = await rig.api<T>({ token, method, path: `${NAMESPACE}/${path}`, body });
      if (answer.status === 200) return answer.body;
      throw new Error(`${answer.status}: ${answer.text}`);
    });

  async function grant(send: () => Promise<unknown>): Promise<void> {
    const pending = async (): Promise<string | undefined> =>
      (await api<{ items: { id: string }[] }>("GET", "approvals?state=pending")).items[0]?.id;
    const approve = async (): Promise<unknown> =>
      api("POST", `approvals/${await until("the approval", pending)}/session-grant`, {});
    await Promise.all([send(), approve()]);
    await send();
  }

  let granting: Promise<void> | undefined;
  return {
    cluster,
    manifests,
    async set({ during }, { entries, granted }, hosts, send) {
      const { on = [], off = [] } = hosts.length
        ? { on: [egressTo([...HOSTS, ...hosts])], off: [EGRESS] }
        : { ...during };
      await rig.serve(...on);
      if (entries) await api("PUT", INJECT, entries);
      if (granted) {
        granting ??= grant(send);
        await granting;
        await until("the outcomes", async () => (await database.query(UNSETTLED)).rowCount === 0);
        await database.query(KEEP_ONE);
        await database.query(COPY_APPROVAL, [granted - 1]);
        await database.query("vacuum analyze approvals");
      }
      return async () => {
        await rig.serve(...off);
        if (entries) await api("PUT", INJECT, {});
      };
    },
  };
}
