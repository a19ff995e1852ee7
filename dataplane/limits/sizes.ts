// The size of every limit that sandboxes share. docs/reference/limits.md says what each is for.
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
