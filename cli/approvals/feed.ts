// The approvals of one gate, or of all of this user's gates as they come and go.
import { setTimeout as delay } from "node:timers/promises";
import type { Approval } from "../../lib/approvals/approval.ts";
import { isSettled } from "../../lib/approvals/outcome.ts";
import { ApiClient } from "../client/api-client.ts";
import type { ClientOptions } from "../client/find-gate.ts";
import { findCluster, findUp, type Gate, isOwn } from "../client/local-gates.ts";
import { listWatcher, reachRun, runNames } from "../state/runs.ts";
import { followApprovals, progressOf } from "./follow.ts";

const LOOK_MS = 500;

export interface Listener {
  signal: AbortSignal;
  /** Called once for each change. `before` is what the last call gave, unless that was settled. */
  onApproval(gate: Gate, approval: Approval, before?: Approval): void;
  /** Its gate has gone, and this is the last that was heard of it. */
  onLost(approval: Approval): void;
  onNotice(message: string): void;
}

/** Runs until the listener's signal aborts. */
export type Feed = (listener: Listener) => Promise<void>;

export function feedOf(client: ApiClient, namespace = client.cluster?.namespace, run?: string): Feed {
  const gate = { client, run };
  return ({ signal, onApproval, onNotice }) =>
    followApprovals({ client, namespace, signal, onNotice, onApproval: (...heard) => onApproval(gate, ...heard) });
}

/** Follows a gate until it is over, and then reads what became of the approvals that were open. */
async function followUntil(
  over: Promise<void>,
  gate: Gate,
  namespace: string | undefined,
  to: Listener,
): Promise<void> {
  const { client } = gate;
  const open = new Map<string, Approval>();
  function onApproval(approval: Approval, before?: Approval): void {
    if (isSettled(approval)) open.delete(approval.id);
    else open.set(approval.id, approval);
    to.onApproval(gate, approval, before);
  }
  const ended = new AbortController();
  void over.then(() => ended.abort());
  const signal = AbortSignal.any([to.signal, ended.signal]);
  try {
    await followApprovals({ client, namespace, signal, onApproval, onNotice() {} });
  } catch (error) {
    await Promise.race([over, delay(LOOK_MS)]);
    if (!signal.aborted) to.onNotice(`Cannot watch ${gate.run ?? client.url}: ${(error as Error).message}`);
    await over;
  }
  for (const known of to.signal.aborted ? [] : [...open.values()]) {
    const last = await client.approval(known, to.signal).catch(() => known);
    if (progressOf(last) !== progressOf(known)) onApproval(last, known);
    if (!isSettled(last)) to.onLost(last);
  }
}

/** The gate of `up` and every run, whenever they start. From now on, runs without a terminal ask too. */
async function feedOfLocalGates(options: ClientOptions, env: NodeJS.ProcessEnv): Promise<Feed> {
  const unlist = await listWatcher();
  return async (listener) => {
    const { signal } = listener;
    /** The names of runs, and the URLs of APIs. */
    const followed = new Set<string>();
    async function follow(gate: Gate, over: Promise<void>): Promise<void> {
      const { url } = gate.client;
      if (followed.has(url)) return over;
      followed.add(url);
      await followUntil(over, gate, options.namespace, listener);
      followed.delete(url);
    }
    async function followRun(name: string): Promise<void> {
      followed.add(name);
      const run = await reachRun(name);
      if (typeof run === "object") {
        const api = isOwn(run, env) ? await run.over : await run.whenOpen();
        if (api) await follow({ client: new ApiClient(api), run: run.label }, run.over);
        run.leave();
      }
      followed.delete(name);
    }
    let up: { url: string; end(): void } | undefined;
    try {
      while (!signal.aborted) {
        for (const name of runNames()) if (!followed.has(name)) void followRun(name);
        const gate = await findUp(options, env);
        if (gate?.client.url !== up?.url) {
          up?.end();
          up = undefined;
          if (gate && !followed.has(gate.client.url)) {
            const over = new Promise<void>((end) => {
              up = { url: gate.client.url, end };
            });
            void follow(gate, over);
          }
        }
        await delay(LOOK_MS, undefined, { signal }).catch(() => {});
      }
    } finally {
      unlist();
    }
  };
}

/** Someone may open this first and start a run afterwards, so a cluster, or its failure, takes nothing away. */
export async function feedOfAnyGate(options: ClientOptions, env: NodeJS.ProcessEnv): Promise<Feed> {
  const local = await feedOfLocalGates(options, env);
  const cluster = await findCluster(options, env).catch((error: Error) => error);
  async function follow(listener: Listener): Promise<void> {
    if (cluster instanceof Error) throw cluster;
    if (cluster) await feedOf(cluster, undefined, `the cluster ${cluster.cluster?.context}`)(listener);
  }
  return (listener) => {
    follow(listener).catch((error: Error) => listener.onNotice(`Watching only this machine. ${error.message}`));
    return local(listener);
  };
}
