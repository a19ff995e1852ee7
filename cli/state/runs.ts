// How `tidegate approvals` and each `tidegate run` find each other: by sockets in a folder that no sandbox sees.
// A run tells its admin token to whoever connects, so the token is never on disk, and never goes to a reused port.
import { once } from "node:events";
import { chmodSync, mkdirSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import type { Whom } from "../../lib/stops/stop.ts";
import { defaultStateFolder } from "./default-folder.ts";
import { anyHeld, connectIn, listenIn, socketsIn } from "./sockets.ts";

/** How long a run that is over waits for its clients to read what came of their decisions. */
const FAREWELL_MS = 2000;
/** A run that Ctrl-Z has stopped accepts a connection, and says nothing. */
const GREETING_MS = 3000;

export interface ApiAccess {
  url: string;
  token: string;
}

/** What a run says, as a line of JSON: when a client connects, and again when its API has opened. */
interface Greeting {
  label: string;
  pid: number;
  /** The host and port of its proxy. */
  proxy: string;
  api?: ApiAccess;
}

/** What a client says to have the API opened. That takes seconds, so a stop is in force from here on. */
export interface Wish {
  hold?: Whom;
  namespace?: string;
}

function runsFolder(): string {
  const folder = resolve(join(defaultStateFolder(), "runs"));
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const { uid, mode } = statSync(folder);
  if (uid !== (process.getuid?.() ?? uid)) throw new Error(`${folder} belongs to another user`);
  if (mode & 0o077) chmodSync(folder, 0o700);
  return folder;
}

export interface Listing {
  /** Tells every client, now and later, where the API is. */
  opened(api: ApiAccess): void;
  /** Whether a `tidegate approvals` is waiting for questions. */
  isWatched(): Promise<boolean>;
  close(): Promise<void>;
}

/** Starts the API. The second argument resolves when the client has left. */
export type Open = (wish: Wish, left: Promise<unknown>) => Promise<unknown>;

/** Makes this process a run that clients find. One that sends a line wants the API. */
export async function listRun(greeting: Greeting, open: Open): Promise<Listing> {
  const folder = runsFolder();
  const clients = new Set<Socket>();
  let line = `${JSON.stringify(greeting)}\n`;
  const listener = await listenIn(folder, "run", (socket) => {
    clients.add(socket.once("close", () => clients.delete(socket)));
    const left = new Promise((done) => socket.once("close", done));
    const grant = async (text: string): Promise<unknown> => open(JSON.parse(text), left);
    createInterface({ input: socket })
      .on("error", () => {})
      .on("line", (text) => grant(text).catch(() => socket.destroy()));
    socket.write(line);
  });
  return {
    opened(api) {
      line = `${JSON.stringify({ ...greeting, api })}\n`;
      for (const socket of clients) socket.write(line);
    },
    isWatched: () => anyHeld(folder, "watcher").catch(() => false),
    async close() {
      listener.close();
      const signal = AbortSignal.timeout(FAREWELL_MS);
      await Promise.allSettled([...clients].map((socket) => once(socket.end(), "close", { signal })));
      for (const socket of clients) socket.destroy();
    },
  };
}

/** Until the function that it returns is called, a run without a terminal has somebody to ask. */
export async function listWatcher(): Promise<() => void> {
  return (await listenIn(runsFolder(), "watcher")).close;
}

export const runNames = (): string[] => socketsIn(runsFolder(), "run");

/** A client's connection to a run. It keeps no process alive. */
export interface Run extends Greeting {
  /** Resolves once the API is open, or to nothing if the run ends first. With `now`, the run opens it. */
  whenOpen(now?: Wish): Promise<ApiAccess | undefined>;
  /** Resolves when the run is over. Unless it was killed, its API lasts a moment longer, or until `leave`. */
  over: Promise<void>;
  leave(): void;
}

/** Undefined if the run has ended, and "silent" if it does not answer. */
export async function reachRun(name: string): Promise<Run | "silent" | undefined> {
  const socket = await connectIn(runsFolder(), name).catch(() => "silent" as const);
  if (typeof socket !== "object") return socket;
  const over = new Promise<undefined>((ended) => {
    for (const event of ["end", "close"]) socket.once(event, () => ended(undefined));
  });
  const lines = createInterface({ input: socket }).on("error", () => {});
  const heard = (wanted: (greeting: Greeting) => unknown): Promise<Greeting | undefined> =>
    Promise.race([
      over,
      new Promise<Greeting>((hear) => lines.on("line", (line) => wanted(JSON.parse(line)) && hear(JSON.parse(line)))),
    ]);
  const opened = heard(({ api }) => api);
  const greeting = await Promise.race([heard(() => true), delay(GREETING_MS, "silent" as const, { ref: false })]);
  if (typeof greeting !== "object") {
    socket.destroy();
    return greeting;
  }
  socket.unref();
  return {
    ...greeting,
    async whenOpen(now) {
      if (now) socket.ref().write(`${JSON.stringify(now)}\n`);
      const api = (await opened)?.api;
      socket.unref();
      return api;
    },
    over,
    leave: () => void socket.destroy(),
  };
}
