// The approvals that this page has heard of, kept current by the event stream.
import { createParser } from "eventsource-parser";
import { useEffect, useState } from "preact/hooks";
import { inNamespace, isFinal } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import { api, send } from "./api.ts";

const RECONNECT_MS = 1000;
/** The server writes every ten seconds, so a longer silence means a dead connection, as after a laptop's sleep. */
const SILENCE_MS = 25_000;

export interface Live {
  connection: "connecting" | "live" | "lost";
  /** In the order of their arrival. A decided one keeps its place until `clear`. */
  approvals: Approval[];
  put(approval: Approval): void;
  clear(): void;
}

export function useLive(): Live {
  const [known] = useState(() => new Map<string, Approval>());
  const [approvals, setApprovals] = useState<Approval[]>([]);
  const [connection, setConnection] = useState<Live["connection"]>("connecting");

  function change(id: string, approval?: Approval): void {
    // A decision is final, whichever of the stream and an answer comes first.
    if (!approval) known.delete(id);
    else if (approval.decision || !known.get(id)?.decision) known.set(id, approval);
    setApprovals([...known.values()]);
  }

  /** A new stream says nothing of what was decided while there was none. */
  async function catchUp(signal: AbortSignal): Promise<void> {
    for (const { namespace, id } of [...known.values()].filter(({ decision }) => !decision)) {
      const approval = await api<Approval>(inNamespace(namespace, "approvals", id), { signal }).catch((error) => {
        if (!isFinal(error)) throw error;
        return undefined;
      });
      change(id, approval);
    }
  }

  async function listen(stopped: AbortSignal): Promise<void> {
    const dead = new AbortController();
    const signal = AbortSignal.any([stopped, dead.signal]);
    let timer = setTimeout(() => dead.abort(), SILENCE_MS);
    const parser = createParser({
      onEvent({ event, data }) {
        const approval: Approval | undefined = event === "approval" ? JSON.parse(data) : undefined;
        // What a grant has approved on arrival never needed this person.
        if (approval && (!approval.decision || known.has(approval.id))) change(approval.id, approval);
      },
    });
    try {
      const { body } = await send("/v1/events", { signal });
      await catchUp(signal);
      setConnection("live");
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
        clearTimeout(timer);
        timer = setTimeout(() => dead.abort(), SILENCE_MS);
        parser.feed(chunk.value);
      }
    } finally {
      clearTimeout(timer);
      dead.abort();
    }
  }

  useEffect(() => {
    const stop = new AbortController();
    void (async () => {
      while (!stop.signal.aborted) {
        await listen(stop.signal).catch(() => {});
        setConnection("lost");
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    })();
    return () => stop.abort();
  }, []);

  return {
    connection,
    approvals,
    put: (approval) => change(approval.id, approval),
    clear(): void {
      for (const { id, decision } of known.values()) if (decision) change(id);
    },
  };
}
