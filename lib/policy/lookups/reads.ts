// The reads that one judgement asks for, and what their answers say.
import { findNodeAtLocation } from "jsonc-parser";
import { parseJson, sourceOf } from "../../json/parse.ts";
import type { Found, Read } from "../protocols/protocol.ts";

export const MAX_READS = 16;

export const keyOf = ({ method, target, headers, body, values }: Read): string =>
  JSON.stringify([method, target, headers, body, values]);

export interface Answers {
  /** By `keyOf`. */
  answers?: ReadonlyMap<string, Found>;
  /** Stands for any other answer, where no read can be made. */
  assumed?: Found;
}

/** The reads of one judgement. Most have none. */
export class Reads {
  readonly #given: Answers;
  readonly #platform: boolean;
  #asked?: Map<string, Read>;

  constructor(given: Answers, platform = false) {
    this.#platform = platform;
    this.#given = given;
  }

  lookUp(read: Read): Found | undefined {
    const key = keyOf(read);
    if (this.#platform) read.platform = true;
    this.#asked ??= new Map();
    if (!this.#asked.has(key) && this.#asked.size >= MAX_READS) return `it would take more than ${MAX_READS} reads`;
    if (read.fresh || !this.#asked.has(key)) this.#asked.set(key, read);
    return this.#given.answers?.get(key) ?? this.#given.assumed;
  }

  /** Those that have no answer yet. */
  missing(): Read[] {
    const { answers, assumed } = this.#given;
    if (!this.#asked || assumed !== undefined) return [];
    return [...this.#asked].flatMap(([key, read]) => (answers?.has(key) ? [] : read));
  }
}

const UNEXPECTED = "the origin's answer does not say";

/** A reason never quotes the answer, since it is given in the gate's voice. */
export function valuesIn({ values, body: query }: Read, answer: Buffer): Found {
  if (typeof values === "string") {
    const groups = new RegExp(values, "s").exec(answer.toString("latin1"))?.groups;
    return groups ? { ...groups } : UNEXPECTED;
  }
  const json = parseJson(answer);
  if (!json) return "the origin's answer is not JSON";
  const textAt = (place: string): string[] => {
    const steps = place.split(".").map((step) => (/^\d+$/.test(step) ? Number(step) : step));
    const node = findNodeAtLocation(json.tree, steps);
    return !node || node.children || node.type === "null"
      ? []
      : [node.type === "string" ? node.value : sourceOf(json.text, node)];
  };
  // GraphQL answers 200, and leaves out what failed.
  if (query !== undefined && textAt("errors.0.message").length > 0) return "the origin answered with an error";
  const found = Object.entries(values).flatMap(([name, places]) =>
    places
      .split(/\s+/)
      .flatMap(textAt)
      .filter(Boolean)
      .slice(0, 1)
      .map((text) => [name, text]),
  );
  return found.length > 0 ? Object.fromEntries(found) : UNEXPECTED;
}
