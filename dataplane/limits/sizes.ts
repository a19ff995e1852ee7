// The size of every limit that sandboxes share. lib/refusals/failure-details.ts says what each counts.
import { existsSync, readFileSync } from "node:fs";
import type { Size } from "./quota.ts";

const MIB = 1024 * 1024;

/** Each limit by its name in the log and the metrics, and what the agent is told there are too many of. */
export const HELD = {
  connections: "open connections",
  descriptors: "open connections, counting those to origins",
  unidentified_connections: "open connections",
  refused_connections: "open connections",
  start_connections: "open connections",
  requests: "requests in progress",
  streams: "open HTTP/2 streams",
  parked_requests: "requests waiting for approval",
  buffered_bytes: "large requests or unread responses waiting in Tidegate",
  lookups: "DNS look-ups in progress",
  worker_jobs: "large messages waiting to be read",
};

export type Held = keyof typeof HELD;

export interface Sizes extends Record<Held, Size> {
  /** The resident memory beyond which those who hold most get no more. */
  pressureBytes: number;
  leavesPerMinute: number;
  /** How long a body that the gate must read may take to arrive, and how long an answered one may stall. */
  bodyMs: number;
  /** A response that the gate decodes may grow to so many bytes, and 250 more for each that the origin sent. */
  decodedBytes: number;
  /** How long a worker may take over one job, and how much heap it has. */
  jobMs: number;
  workerHeapMib: number;
}

export interface Machine {
  /** Absent outside a container with a memory limit. */
  memoryBytes?: number;
  descriptors: number;
}

const PROCESS_LIMITS = "/proc/self/limits";
const MACOS_DESCRIPTORS = 10_240;

/** Node has raised the descriptor limit as far as it can by now. */
export function thisMachine(): Machine {
  const limits = existsSync(PROCESS_LIMITS) ? readFileSync(PROCESS_LIMITS, "utf8") : "";
  const memory = process.constrainedMemory();
  return {
    memoryBytes: memory > 0 && memory < 2 ** 50 ? memory : undefined,
    descriptors: Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? MACOS_DESCRIPTORS),
  };
}

/**
 * @limit shared :: Certificates that a sandbox needs for new hosts :: {sizes.leavesPerMinute} a minute :: The tunnel
 * closes during the handshake
 * @limit shared :: A replica's sizes hold outside a container, or under a memory limit of 1 to 2 GiB. Each further GiB
 * adds as much again, so raise `dataplane.resources.limits.memory` or add replicas. Below 1 GiB they shrink in
 * proportion, to half at least, and below 2 GiB busy workers and full buffers may not fit together. A low `ulimit -Hn`
 * lowers the limits on sockets.
 * @limit requests :: The time for a body that must be read, a message on a WebSocket or the commits of a push ::
 * {sizes.bodyMs} :: 408 `body_time`
 * @limit connections :: An upload that stalls after its origin's whole answer :: {sizes.bodyMs} :: It is given up
 * @limit workers :: A job's time and heap :: {sizes.jobMs}, {sizes.workerHeapMib} MiB :: 403 `body_too_large`. A list
 * of tools is withheld
 */
export function sizesFor({ memoryBytes, descriptors }: Machine): Sizes {
  const whole = memoryBytes === undefined ? 1 : memoryBytes / (1024 * MIB);
  // The second GiB is for the workers, which can take most of it.
  const gib = Math.max(0.5, Math.min(whole, 1), whole - 1);
  const perGib = (amount: number): number => Math.floor(amount * gib);
  // Three kinds of connection get this many each, and a fourth part is left to the database, the bus and files.
  const spare = Math.min(512, Math.floor(descriptors / 16));
  return {
    connections: { sandbox: 2048, process: perGib(16_384) },
    descriptors: { sandbox: 4096, process: Math.min(perGib(32_768), descriptors - 4 * spare) },
    unidentified_connections: { sandbox: 64, process: spare },
    refused_connections: { sandbox: 128, process: spare },
    start_connections: { sandbox: 16, process: spare },
    requests: { sandbox: 1024, process: perGib(8192) },
    streams: { sandbox: 2048, process: perGib(16_384) },
    parked_requests: { sandbox: 256, process: perGib(4096) },
    buffered_bytes: { sandbox: 128 * MIB, process: perGib(256 * MIB) },
    lookups: { sandbox: 256, process: 2048 },
    worker_jobs: { sandbox: 256, process: 2048 },
    pressureBytes: 0.8 * (memoryBytes ?? Number.POSITIVE_INFINITY),
    leavesPerMinute: 1200,
    bodyMs: 60_000,
    decodedBytes: 64 * MIB,
    jobMs: 30_000,
    workerHeapMib: 256,
  };
}
