export interface LoopOptions {
  /** From the end of one run to the start of the next. */
  everyMs: number;
  /** Begins as if woken, and not with a pause. */
  atOnce?: boolean;
  /** Wake-ups that come within this time share one run. */
  gatherMs?: number;
  /** Stops the loop. */
  signal?: AbortSignal;
  /** Hears of a run that fails before the stop. `previous` is the error of the run before, if that failed too. */
  failed?(error: Error, previous?: Error): void;
}

export interface Loop {
  /** Asks for a run that begins after this call. */
  wake(): void;
  /** Aborts the task's signal, and resolves when the run in progress has ended. */
  stop(): Promise<void>;
}

/** Runs a task every so often, one run at a time, whether or not the last failed. It keeps no process alive. */
export function startLoop(task: (signal: AbortSignal) => unknown, options: LoopOptions): Loop {
  const stopped = new AbortController();
  const { signal } = stopped;
  let timer: NodeJS.Timeout | undefined;
  let running: Promise<void> | undefined;
  let previous: Error | undefined;
  let woken = false;

  async function run(): Promise<void> {
    woken = false;
    try {
      if (!signal.aborted) await task(signal);
      previous = undefined;
    } catch (error) {
      if (!signal.aborted) options.failed?.(error as Error, previous);
      previous = error as Error;
    }
  }

  /** Never on the caller's stack, so a task cannot see its owner half built or half changed. */
  function begin(): void {
    running = Promise.resolve().then(run).finally(schedule);
  }

  function schedule(): void {
    running = undefined;
    clearTimeout(timer);
    if (signal.aborted) return;
    const waitMs = woken ? options.gatherMs : options.everyMs;
    if (waitMs === undefined) begin();
    else timer = setTimeout(begin, waitMs).unref();
  }

  function wake(): void {
    if (woken) return;
    woken = true;
    if (!running) schedule();
  }

  async function stop(): Promise<void> {
    stopped.abort();
    clearTimeout(timer);
    options.signal?.removeEventListener("abort", stop);
    await running;
  }

  options.signal?.addEventListener("abort", stop);
  if (options.signal?.aborted) void stop();
  if (options.atOnce) wake();
  else schedule();
  return { wake, stop };
}
