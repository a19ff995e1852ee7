// The thread in which PGlite runs. It answers its start, and then each request, with one message.

import { on } from "node:events";
import { existsSync, openAsBlob } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { parentPort, workerData } from "node:worker_threads";
import { PGlite, type PGliteOptions } from "@electric-sql/pglite";
import { namedFile } from "../../package.ts";
import { checkpointer } from "./checkpoints.ts";

export type Request = { sql: string; parameters: unknown[] } | "close";

/** After a `fatal` error the thread has ended. */
export type Reply = { result?: unknown } | { error: string; code?: string; fatal?: boolean };

const SETTINGS = [
  // Nothing reads the log but a recovery.
  "wal_level=minimal",
  "max_wal_senders=0",
  "max_wal_size=8MB",
  // A sample of 3,000 rows, which holds up nothing.
  "default_statistics_target=10",
  "log_min_messages=fatal",
  "log_min_error_statement=panic",
  "log_line_prefix=",
];

/** PGlite swallows the exit that follows a PANIC or FATAL, and then spins for ever. This ends only the thread. */
function die(error: string): never {
  parentPort?.postMessage({ error, fatal: true } satisfies Reply);
  process.exit(1);
}

const OPTIONS: PGliteOptions = {
  startParams: [...PGlite.defaultStartParams, ...SETTINGS.flatMap((setting) => ["-c", setting])],
  onStderr: (line) => /^(PANIC:|FATAL:|Aborted\()/.test(line) && die(line),
};

/** The build runs initdb once, because it takes three times as long as the rest of a start. */
async function createEmpty(dataDir?: string): Promise<PGlite> {
  const loadDataDir = await openAsBlob(namedFile("#empty-database"), {
    type: "application/gzip",
  });
  return PGlite.create({ ...OPTIONS, dataDir, loadDataDir });
}

/** A start that is killed while it unpacks leaves the marker, and the next one begins again. */
async function openFolder(folder: string): Promise<PGlite> {
  const marker = `${folder}.unfinished`;
  if (existsSync(folder) && !existsSync(marker)) return PGlite.create({ ...OPTIONS, dataDir: folder });
  await mkdir(dirname(folder), { recursive: true, mode: 0o700 });
  await writeFile(marker, "");
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { mode: 0o700 });
  const pglite = await createEmpty(folder);
  await rm(marker);
  return pglite;
}

/** Emscripten's own errors have a number and no message. */
const EMSCRIPTEN_ENOSPC = 51;
const messageOf = ({ message, errno }: NodeJS.ErrnoException): string =>
  errno === EMSCRIPTEN_ENOSPC ? "No space left on device" : message || `error ${errno}`;

const folder: string | undefined = workerData;
const pglite = await (folder ? openFolder(folder) : createEmpty()).catch((error) => die(messageOf(error)));

async function answer(request: Request): Promise<Reply> {
  try {
    return { result: await (request === "close" ? pglite.close() : pglite.query(request.sql, request.parameters)) };
  } catch (error) {
    return { error: messageOf(error as Error), code: (error as NodeJS.ErrnoException).code };
  }
}

const worked = checkpointer(pglite);
parentPort?.postMessage({} satisfies Reply);
for await (const [request] of parentPort ? on(parentPort, "message") : []) {
  const started = performance.now();
  parentPort?.postMessage(await answer(request));
  // A checkpoint that fails has lost nothing, and is due again at the next look.
  if (request !== "close") await worked(performance.now() - started).catch(() => {});
}
