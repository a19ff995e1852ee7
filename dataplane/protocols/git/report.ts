// Reads which refs a host has accepted, as its answer passes: gitprotocol-pack(5), "Report Status".
import { Transform } from "node:stream";
import type { Push } from "../../../lib/policy/protocols/git/push.ts";
import { NOTHING } from "../../body/filter.ts";
import type { Stage } from "../../body/stages.ts";

/** Takes bytes as they come, and gives each whole pkt-line. It stops for good at a flush, or at what is no pkt-line. */
function packets(each: (content: Buffer) => void): (chunk: Buffer) => void {
  let rest: Buffer | undefined = NOTHING;
  return (chunk) => {
    rest &&= Buffer.concat([rest, chunk]);
    while (rest && rest.length >= 4) {
      const length = Number(`0x${rest.toString("latin1", 0, 4)}`);
      if (length > rest.length) return;
      if (length >= 4) each(rest.subarray(4, length));
      rest = length >= 4 ? rest.subarray(length) : undefined;
    }
  };
}

export function watchReport({ capabilities }: Push, accepted: (refs: string[]) => void): Stage {
  const refs: string[] = [];
  const status = packets((line) => {
    const ref = /^ok (.+)\n?$/.exec(line.toString())?.[1];
    if (ref) refs.push(ref);
  });
  // The other bands carry what hooks print, which can quote the sandbox.
  const banded = packets((packet) => packet[0] === 1 && status(packet.subarray(1)));
  const read = capabilities.includes("side-band-64k") ? banded : status;
  const stream = (): Transform =>
    new Transform({
      transform(chunk: Buffer, _, done) {
        read(chunk);
        if (refs.length > 0) accepted(refs.splice(0));
        done(null, chunk);
      },
    });
  return { changes: "bytes", stream };
}
