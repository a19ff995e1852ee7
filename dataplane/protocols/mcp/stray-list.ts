// A list of tools may come only where the gate filters and remembers it. Any other reply is searched as it passes.
import { Transform } from "node:stream";
import { isEventStream, valuesOf } from "../../../lib/http/headers.ts";
import { listSearch } from "../../../lib/policy/protocols/mcp/list-search.ts";
import type { Stage } from "../../body/stages.ts";
import { UnreadableResponse } from "../../exchange/failure.ts";
import type { Response } from "../../exchange/message.ts";

const STRAY = "a client could take it for a list of tools, which this request did not ask for";
const OTHER_CHARSET = /charset(?!="?(utf-?8|us-ascii|iso-8859-1)"?\s*(;|$))/i;

/** A client that heeds another character set would read other text than the gate does. */
export function requireUtf8({ headers }: Response): void {
  if (valuesOf(headers, "content-type").some((type) => OTHER_CHARSET.test(type)))
    throw new UnreadableResponse("it is not in UTF-8");
}

/** The reply ends before the piece that would complete a list. */
export function strayListStages({ headers, body }: Response): Stage[] {
  if (!body) return [];
  const events = isEventStream(headers);
  function stream(): Transform {
    const search = listSearch(events);
    return new Transform({
      transform: (chunk: Buffer, _, done) =>
        search(chunk.toString("latin1")) ? done(new UnreadableResponse(STRAY)) : done(null, chunk),
    });
  }
  const passes = (data: Buffer): boolean => !listSearch(events)(data.toString("latin1"));
  return [{ changes: "bytes", stream, passes, whole: Buffer.isBuffer(body.content) }];
}
