// One event stream for all of a browser's tabs, since HTTP/1.1 gives them six connections together.
// The newest tab holds it and passes on what it hears. Web Locks would not do: they need HTTPS, and a frozen tab keeps one.
import { createParser } from "eventsource-parser";
import { send } from "./api.ts";

const RECONNECT_MS = 1000;
/** The server writes every ten seconds, so a longer silence means a dead connection, as after a laptop's sleep. */
const SILENCE_MS = 25_000;
/** A tab that hears nothing for this long asks the holder, and takes over if it hears nothing again. */
const PATIENCE_MS = 1500;

/** After `open` the server repeats what is pending, and nothing else that happened before. */
export type News = { type: "open" | "lost" } | { type: "event"; kind: string; data: unknown };

/** The highest term holds the stream. */
type Message = { type: "ask" } | ((News | { type: "claim" | "here" | "leave" }) & { term: number });

async function read(tell: (news: News) => void, stopped: AbortSignal): Promise<void> {
  const dead = new AbortController();
  let timer = setTimeout(() => dead.abort(), SILENCE_MS);
  const parser = createParser({
    onEvent: ({ event = "message", data }) => tell({ type: "event", kind: event, data: JSON.parse(data) }),
  });
  try {
    const { body } = await send("/v1/events", { signal: AbortSignal.any([stopped, dead.signal]) });
    tell({ type: "open" });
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

async function hold(tell: (news: News) => void, stopped: AbortSignal): Promise<void> {
  while (!stopped.aborted) {
    await read(tell, stopped).catch(() => {});
    tell({ type: "lost" });
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
  }
}

/** Returns the function that leaves. */
export function joinStream(hear: (news: News) => void): () => void {
  const tabs = new BroadcastChannel("tidegate-events");
  const post = (message: Message): void => tabs.postMessage(message);
  let term = 0;
  let holding: AbortController | undefined;
  let silences = 0;

  function release(): void {
    holding?.abort();
    holding = undefined;
  }

  function claim(): void {
    release();
    holding = new AbortController();
    const { signal } = holding;
    term = Math.max(Date.now(), term + 1) + Math.random();
    post({ type: "claim", term });
    void hold((news) => {
      if (signal.aborted) return;
      post({ ...news, term });
      hear(news);
    }, signal);
  }

  function leave(): void {
    if (holding) post({ type: "leave", term });
    release();
  }

  tabs.onmessage = ({ data: message }: MessageEvent<Message>) => {
    if (message.type === "ask") return holding && post({ type: "here", term });
    if (message.term < term) return;
    const missedStart = message.term > term && message.type !== "claim";
    [term, silences] = [message.term, 0];
    release();
    if (missedStart || message.type === "leave") claim();
    else if (message.type === "event" || message.type === "open" || message.type === "lost") hear(message as News);
  };

  const timer = setInterval(() => {
    silences = holding ? 0 : silences + 1;
    if (silences === 2) post({ type: "ask" });
    if (silences > 2) claim();
  }, PATIENCE_MS);
  const left = new AbortController();
  addEventListener("pagehide", leave, { signal: left.signal });
  addEventListener("pageshow", ({ persisted }) => persisted && claim(), { signal: left.signal });
  claim();

  return () => {
    leave();
    left.abort();
    clearInterval(timer);
    tabs.close();
  };
}
