import { Transform } from "node:stream";

/** Holds a body back, and passes on what `finish` makes of all of it. One of more than `maxBytes` passes as it is. */
export function whenWhole(maxBytes: number, finish: (body: Buffer) => Promise<Buffer | string>): Transform {
  const held: Buffer[] = [];
  let length = 0;
  return new Transform({
    transform(chunk: Buffer, _, done) {
      if (length > maxBytes) return done(null, chunk);
      held.push(chunk);
      length += chunk.length;
      done(null, length > maxBytes ? Buffer.concat(held.splice(0)) : undefined);
    },
    flush(done) {
      if (length > maxBytes) return done();
      finish(Buffer.concat(held)).then((body) => done(null, body), done);
    },
  });
}
