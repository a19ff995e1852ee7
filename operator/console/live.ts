// What keeps a page current: the server's events, and the approvals that this tab has heard of.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { inNamespace, isFinal } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import { isSettled } from "../../lib/approvals/outcome.ts";
import { api } from "./api.ts";
import { joinStream, type News } from "./stream.ts";

/** How long a new stream gets to repeat an approval, before that is read by itself. */
const REPEAT_MS = 1000;

const listeners = new Set<{ current(news: News): void }>();

function useNews(listener: (news: News) => void): void {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    listeners.add(latest);
    return () => void listeners.delete(latest);
  }, []);
}

/**
 * Calls the listener with each event of a kind, and with nothing whenever some may have been missed.
 * So `useEvent("connection", apps.reload)` keeps a list live.
 */
export function useEvent<T>(kind: string, listener: (data?: T) => void): void {
  useNews((news) => {
    if (news.type === "open") listener();
    else if (news.type === "event" && news.kind === kind) listener(news.data as T);
  });
}

export interface Live {
  connection: "connecting" | "live" | "lost";
  /** Oldest first, so that every tab has the same order. Each keeps its place until `clear`. */
  approvals: Approval[];
  /** The ids of those that the server no longer shows this person, as when their namespace is deleted. */
  gone: ReadonlySet<string>;
  pending: Approval[];
  put(approval: Approval): void;
  clear(): void;
}

/** For the shell alone, since it joins the stream. */
export function useLive(): Live {
  const [{ known, gone, unconfirmed }] = useState(() => ({
    known: new Map<string, Approval>(),
    gone: new Set<string>(),
    unconfirmed: new Set<string>(),
  }));
  const [approvals, setApprovals] = useState<Approval[]>([]);
  const [connection, setConnection] = useState<Live["connection"]>("connecting");
  const publish = (): void =>
    setApprovals([...known.values()].sort((one, other) => one.createdAt.localeCompare(other.createdAt)));
  const waits = ({ id, decision }: Approval): boolean => !decision && !gone.has(id);

  function put(approval: Approval, streamed = false): void {
    // A decision is final, whichever of the stream and an answer comes first. What follows "sending" is the stream's to say.
    const news = approval.decision && (streamed || approval.outcome?.state !== "sending");
    if (news || !known.get(approval.id)?.decision) known.set(approval.id, approval);
    gone.delete(approval.id);
    unconfirmed.delete(approval.id);
    publish();
  }

  /** A new stream says nothing of what was decided while there was none. */
  async function catchUp(): Promise<void> {
    for (const { namespace, id } of known.values()) {
      if (!unconfirmed.delete(id)) continue;
      try {
        put(await api<Approval>(inNamespace(namespace, "approvals", id)));
      } catch (error) {
        (isFinal(error) ? gone : unconfirmed).add(id);
        if (!isFinal(error)) return;
        publish();
      }
    }
  }

  const catchingUp = useRef<ReturnType<typeof setInterval>>(undefined);
  useNews((news) => {
    if (news.type === "event") return;
    setConnection(news.type === "open" ? "live" : "lost");
    clearInterval(catchingUp.current);
    if (news.type === "open") catchingUp.current = setInterval(catchUp, REPEAT_MS);
  });
  useEvent<Approval>("approval", (approval) => {
    if (!approval) for (const { id } of [...known.values()].filter((any) => !isSettled(any))) unconfirmed.add(id);
    // What a grant has approved on arrival never needed this person.
    else if (!approval.decision || known.has(approval.id)) put(approval, true);
  });
  useEvent<Approval>("progress", (approval) => approval && known.has(approval.id) && put(approval, true));
  useEffect(() => {
    const leave = joinStream((news) => {
      for (const { current } of listeners) current(news);
    });
    return () => {
      leave();
      clearInterval(catchingUp.current);
    };
  }, []);

  return {
    connection,
    approvals,
    gone,
    pending: approvals.filter(waits),
    put,
    clear(): void {
      for (const approval of known.values()) if (!waits(approval)) known.delete(approval.id);
      publish();
    },
  };
}
