import { type ChildProcess, type SpawnOptions, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, fstatSync, openSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout } from "node:timers/promises";

export interface PartOptions {
  id: string;
  command: string[];
  /** The file that standard output and error are appended to. */
  log: string;
  /** `output` reads what this run of the process has written. */
  ready(output: () => string): boolean | Promise<boolean>;
  /** Whether it has children, which a pause or a crash of its machine would also hit. */
  forks?: boolean;
  spawn?: SpawnOptions;
}

const START_MS = 180_000;
const running = new Set<Part>();
process.on("exit", () => {
  for (const part of running) part.signal("SIGKILL");
});

/** One process, which can be crashed, paused and started again. */
export class Part {
  readonly id: string;
  readonly log: string;
  /** Read at each start, so that a test can restart a part as another release. */
  command: string[];
  /** How often it ended without being told to. */
  crashes = 0;
  readonly #options: PartOptions;
  #child: ChildProcess | undefined;
  #ended: Promise<unknown> = Promise.resolve();
  #told = false;

  constructor(options: PartOptions) {
    this.#options = options;
    this.id = options.id;
    this.log = options.log;
    this.command = options.command;
  }

  /** Undefined while it does not run. */
  get pid(): number | undefined {
    return this.#child?.pid;
  }

  output(from = 0): string {
    return readFileSync(this.log).subarray(from).toString();
  }

  /** Starts it unless it runs, and resolves once it is ready. */
  async start(): Promise<void> {
    if (this.#child) return;
    const [program = "", ...args] = this.command;
    const log = openSync(this.log, "a");
    const from = fstatSync(log).size;
    const child = spawn(program, args, { ...this.#options.spawn, stdio: ["ignore", log, log] });
    closeSync(log);
    await once(child, "spawn");
    this.#child = child;
    this.#told = false;
    running.add(this);
    this.#ended = once(child, "exit").then(() => {
      this.#child = undefined;
      running.delete(this);
      if (!this.#told) this.crashes++;
    });
    const output = (): string => this.output(from);
    for (const deadline = Date.now() + START_MS; !(await this.#options.ready(output)); await setTimeout(50)) {
      if (this.#child !== child || Date.now() > deadline)
        throw new Error(`${this.id} did not start:\n${output().slice(-4000)}`);
    }
  }

  signal(signal: NodeJS.Signals): void {
    const { pid } = this;
    if (!pid) return;
    // Stopped first, so that it neither forks nor reaps while its children are listed and signalled.
    if (this.#options.forks) {
      process.kill(pid, "SIGSTOP");
      const children = spawnSync("pgrep", ["-P", `${pid}`], { encoding: "utf8" }).stdout.match(/\d+/g) ?? [];
      for (const child of children) process.kill(Number(child), signal);
    }
    process.kill(pid, signal);
  }

  pause(): void {
    this.signal("SIGSTOP");
  }

  resume(): void {
    this.signal("SIGCONT");
  }

  async kill(): Promise<void> {
    this.#told = true;
    this.signal("SIGKILL");
    await this.#ended;
  }

  /** Asks it to end, and resolves once it has. */
  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    this.#told = true;
    this.resume();
    this.#child?.kill(signal);
    await this.#ended;
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }
}

export async function freePort(host: string): Promise<number> {
  const server = createServer().listen(0, host);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Resolves to the first truthy answer. An exception counts as "not yet". */
export async function until<T>(what: string, ask: () => T | Promise<T>, withinMs = 120_000): Promise<NonNullable<T>> {
  let cause: unknown;
  for (const deadline = Date.now() + withinMs; Date.now() < deadline; await setTimeout(100)) {
    try {
      const answer = await ask();
      if (answer) return answer;
    } catch (error) {
      cause = error;
    }
  }
  throw new Error(`Waited ${withinMs / 1000} s in vain for ${what}.`, { cause });
}
