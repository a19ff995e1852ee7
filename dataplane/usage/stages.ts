import { Transform } from "node:stream";
import type { UsageOptIn } from "../../crds/usage.ts";
import { valueIn } from "../../lib/json/pick.ts";
import type { Read } from "../../lib/usage/reading.ts";
import { filtering, NOTHING } from "../body/filter.ts";
import type { Stage } from "../body/stages.ts";

/** Lets a body be read as it passes, and holds back nothing. */
export function readingStage(begin: () => Read): Stage {
  const filter: NonNullable<Stage["filter"]> = () => {
    const read = begin();
    return (chunk = NOTHING) => {
      read(chunk.toString("latin1"));
      return chunk;
    };
  };
  return {
    changes: "nothing",
    filter,
    stream: () => filtering(filter()),
    passes: (data) => filter()(data) === data,
  };
}

/** The event that reports usage is far shorter. */
const MAX_HELD = 16 * 1024;
const EVENT_END = /(?<=\n\r?\n)/;

/** Drops the event that the gate has asked for. A client that has not may take the first of its empty list. */
export function withoutUsageEvent({ empty }: UsageOptIn, at: string): Stage {
  const sign = new RegExp(`"${empty}": ?\\[\\]`);
  function isAdded(event: string): boolean {
    const data = sign.test(event) && Object(valueIn(event.slice(event.indexOf("{"))));
    return data && data[empty]?.length === 0 && at.split(" ").some((key) => data[key]);
  }
  function stream(): Transform {
    let held = "";
    const bytesOf = (text: string): Buffer | undefined => (text ? Buffer.from(text, "latin1") : undefined);
    return new Transform({
      transform(chunk: Buffer, _, done) {
        const events = (held + chunk.toString("latin1")).split(EVENT_END);
        const last = events.at(-1) ?? "";
        held = /\n\r?\n$/.test(last.slice(-3)) || last.length > MAX_HELD ? "" : (events.pop() ?? "");
        done(null, bytesOf(events.filter((event) => !isAdded(event)).join("")));
      },
      flush: (done) => done(null, bytesOf(held)),
    });
  }
  return { changes: "meaning", stream };
}
