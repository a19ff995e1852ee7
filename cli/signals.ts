/** Resolves at the first of these signals. The handlers stay, because npm and a terminal each deliver the same Ctrl-C. */
export function signalled(...signals: NodeJS.Signals[]): Promise<undefined> {
  return new Promise((resolve) => {
    for (const signal of signals) process.on(signal, () => resolve(undefined));
  });
}
