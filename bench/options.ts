import { type Command, InvalidArgumentError } from "commander";

export function positive(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Write a number above 0.");
}

/** The parser and the default of an option that picks some of these. */
export function someOf(all: string[]): [(text: string) => string[], string[]] {
  const parse = (text: string): string[] => {
    if (text.split(",").every((name) => all.includes(name))) return [...new Set(text.split(","))];
    throw new InvalidArgumentError(`Write some of ${all.join()}.`);
  };
  return [parse, all];
}

/** Whether the run is narrower than the default, or has under three rounds. Such a run must not feed the docs. */
export function isTrial(command: Command): boolean {
  const given = Object.keys(command.opts()).filter((name) => command.getOptionValueSource(name) === "cli");
  return command.opts().rounds < 3 || given.some((name) => !["rounds", "seconds", "warmUp"].includes(name));
}
