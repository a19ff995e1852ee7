// Loading data, and what a page shows until it has some.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Page } from "../../lib/approvals/read.ts";
import { api, type Call } from "./api.ts";
import { Text } from "./text.tsx";

export interface Loading<T> {
  data?: T;
  error?: Error;
  reload(): void;
}

/** Loads again when `key` changes. A reload keeps the old data on show until the new has come. */
export function useLoad<T>(key: string, load: (signal: AbortSignal) => Promise<T>): Loading<T> {
  const [result, setResult] = useState<{ key: string; data?: T; error?: Error }>();
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    const stop = new AbortController();
    load(stop.signal).then(
      (data) => stop.signal.aborted || setResult({ key, data }),
      (error) => stop.signal.aborted || setResult((last) => ({ ...(last?.key === key && last), key, error })),
    );
    return () => stop.abort();
  }, [key, attempt]);
  return { ...(result?.key === key && result), reload: () => setAttempt((count) => count + 1) };
}

/** A list that grows by pages. `more` is absent on the last. */
export function usePages<T>(path: string, query: Call["query"] = {}): Loading<T[]> & { more?: VNode } {
  const key = JSON.stringify([path, query]);
  const first = useLoad(key, (signal) => api<Page<T>>(path, { query, signal }));
  const [later, setLater] = useState<{ after?: Page<T>; pages: Page<T>[] }>({ pages: [] });
  const pages = first.data && [first.data, ...(later.after === first.data ? later.pages : [])];
  const cursor = pages?.at(-1)?.next;
  async function more(): Promise<void> {
    const page = await api<Page<T>>(path, { query: { ...query, cursor: cursor ?? "" } });
    setLater({ after: first.data, pages: [...(pages ?? []).slice(1), page] });
  }
  return {
    ...first,
    data: pages?.flatMap(({ items }) => items),
    more: cursor ? (
      <div class="more">
        <Action run={more}>Show more</Action>
      </div>
    ) : undefined,
  };
}

/** `empty` is shown in place of a list that has no items. */
export function Loaded<T>({ of, empty, children }: { of: Loading<T>; empty?: VNode; children(data: T): VNode }): VNode {
  if (empty && Array.isArray(of.data) && of.data.length === 0) return empty;
  if (of.data !== undefined) return children(of.data);
  if (!of.error) return <Waiting />;
  return (
    <div class="state" role="alert">
      <h2>That did not load</h2>
      <Text as="p">{of.error.message}</Text>
      <button type="button" onClick={of.reload}>
        Try again
      </button>
    </div>
  );
}

export function Waiting(): VNode {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

export function Empty({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <div class="state">
      <span class="waves" />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

/** A column without a title holds buttons. */
export function Table({ columns, children }: { columns: string[]; children: ComponentChildren }): VNode {
  return (
    <table>
      <thead>
        <tr>{columns.map((title) => (title ? <th key={title}>{title}</th> : <td key="" />))}</tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  );
}

export function Problem({ error }: { error?: Error }): VNode | null {
  return error ? (
    <p class="problem" role="alert">
      <Text>{error.message}</Text>
    </p>
  ) : null;
}

/** Runs one thing at a time, and keeps its failure. */
export function useAction(): { busy: boolean; error?: Error; start(run: () => Promise<unknown>): void } {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  function start(run: () => Promise<unknown>): void {
    if (state.busy) return;
    setState({ busy: true });
    run().then(
      () => setState({ busy: false }),
      (error) => setState({ busy: false, error }),
    );
  }
  return { ...state, start };
}

export function Action(props: { run(): Promise<unknown>; kind?: string; children: ComponentChildren }): VNode {
  const { busy, error, start } = useAction();
  return (
    <>
      <button type="button" class={props.kind} aria-disabled={busy} onClick={() => start(props.run)}>
        {props.children}
      </button>
      <Problem error={error} />
    </>
  );
}
