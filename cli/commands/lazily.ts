type Work = (...args: never[]) => Promise<unknown>;

/** An action that imports its work only when it runs. A number that the work resolves to is the exit status. */
export function lazily<Name extends string>(
  load: () => Promise<Record<NoInfer<Name>, Work>>,
  name: Name,
): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    const status = await (await load())[name](...(args as never[]));
    if (typeof status === "number") process.exitCode = status;
  };
}
