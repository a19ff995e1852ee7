// Stages that fail a request's body before the piece that a check refuses, so the origin never gets all of the request.
import { Transform, type TransformCallback } from "node:stream";
import type { Coding } from "../../lib/http/codings.ts";
import { badRequest, enforce, type Refusal, RefusalError } from "../exchange/refusal.ts";
import { MAX_EXPANSION, type Reservation } from "../limits/reservation.ts";
import { NOTHING } from "./filter.ts";
import { BROKEN_CODING, MAX_BODY_BYTES } from "./request-body.ts";
import type { Stage } from "./stages.ts";

export type Check = (piece: Buffer) => Refusal | undefined;

/** As much as is checked without a pause. A body of nothing but fields takes a few milliseconds for it. */
export const CHECKED_AT_ONCE = 16 * 1024;
const TURN_MS = 2;
/** Twice a block of zstd, which yields nothing until it is whole. */
const MAX_UNSETTLED = 256 * 1024;

const EXPANDS = badRequest("bad_encoding", "its body decompresses to far more than was sent");

/** Does a step of work at once, and gives the wait for the sandbox's next turn if the steps have used one up. */
export function pacer({ limits, sandboxUid }: Reservation): (step: () => void) => Promise<void> | undefined {
  let spent = 0;
  return (step) => {
    const started = performance.now();
    step();
    spent += performance.now() - started;
    if (spent < TURN_MS) return undefined;
    spent = 0;
    return limits.turnFor(sandboxUid);
  };
}

/** Throws a refusal. */
type Take = (piece: Buffer) => Promise<void> | undefined;

/** Gives a promise only if it has to wait for a turn. */
function takeAll(take: Take, chunk: Buffer, from = 0): Promise<void> | undefined {
  for (let at = from; at < chunk.length; at += CHECKED_AT_ONCE) {
    const turn = take(chunk.subarray(at, at + CHECKED_AT_ONCE));
    if (turn) return turn.then(() => takeAll(take, chunk, at + CHECKED_AT_ONCE));
  }
  return undefined;
}

const checkPlain = (take: Take): Transform =>
  new Transform({
    transform(chunk: Buffer, _, done) {
      let turns: Promise<void> | undefined;
      try {
        turns = takeAll(take, chunk);
      } catch (error) {
        return done(error as Error);
      }
      if (turns) turns.then(() => done(null, chunk), done);
      else done(null, chunk);
    },
  });

/** Decodes on the side. Bytes go on as they came, once all that they yield has been checked. */
function checkDecoded(take: Take, coding: Coding): Transform {
  const decoder = coding.decoder(true);
  let unsettled = NOTHING;
  let passed = 0;
  let decoded = 0;
  /** No chunk is the end of the body. */
  async function settle(chunk?: Buffer): Promise<Buffer | undefined> {
    if (chunk) unsettled = Buffer.concat([unsettled, chunk]);
    for await (const piece of decoder.push(chunk)) {
      decoded += piece.length;
      if (decoded > MAX_BODY_BYTES + MAX_EXPANSION * (passed + unsettled.length)) enforce(EXPANDS);
      await takeAll(take, piece);
    }
    const settled = unsettled.subarray(0, decoder.settled - passed);
    unsettled = unsettled.subarray(settled.length);
    passed += settled.length;
    // Bytes after the end of the compressed data would reach the origin unseen.
    if (unsettled.length > (chunk ? MAX_UNSETTLED : 0)) enforce(BROKEN_CODING);
    return settled.length > 0 ? settled : undefined;
  }
  function step(chunk: Buffer | undefined, done: TransformCallback): void {
    settle(chunk).then(
      (settled) => done(null, settled),
      (error) => done(error instanceof RefusalError ? error : new RefusalError(BROKEN_CODING)),
    );
  }
  return new Transform({
    transform: (chunk: Buffer, _, done) => step(chunk, done),
    flush: (done) => step(undefined, done),
    destroy(error, done) {
      decoder.close();
      done(error);
    },
  });
}

/** With a coding, it is the decoded bytes that are checked. */
export function tripwire(check: Check, held: Reservation, coding?: Coding): Stage {
  const pace = pacer(held);
  const take: Take = (piece) => pace(() => enforce(check(piece)));
  return { changes: "bytes", stream: () => (coding ? checkDecoded(take, coding) : checkPlain(take)) };
}
