// The gate's own reads. Each passes the pipeline as a request of the same sandbox, so it is guarded, counted and audited.
import { LRUCache } from "lru-cache";
import { type Header, SESSION_HEADER, valuesOf } from "../../lib/http/headers.ts";
import { formatOrigin, type RequestHead } from "../../lib/http/request.ts";
import type { EntriesOf } from "../../lib/inject/entry.ts";
import { keyOf, valuesIn } from "../../lib/policy/lookups/reads.ts";
import type { Found, LookedUp, Read } from "../../lib/policy/protocols/protocol.ts";
import { entriesFor } from "../assess/destination.ts";
import { MAX_BODY_BYTES } from "../body/request-body.ts";
import { streamOf } from "../body/streams.ts";
import { Cancellation } from "../exchange/cancellation.ts";
import { NO_TRAILERS, type Response } from "../exchange/message.ts";
import { LEFT, type Refusal, refuse, type Stop } from "../exchange/refusal.ts";
import type { Call } from "../protocols/protocol.ts";

const TIMEOUT_MS = 10_000;
const CACHE_MS = 60_000;
/** What is pinned can be a whole email. */
const MAX_BYTES = { usual: 1024 * 1024, fresh: MAX_BODY_BYTES, start: 32 * 1024 };

/** They say whose request it is, and ask for the credential. */
const INHERITED = ["host", "user-agent", "authorization", "proxy-authorization", SESSION_HEADER];

const changed = (what: string, detail: "subject_changed" | "subject_unknown" = "subject_changed"): Refusal =>
  refuse(
    "approval_expired",
    detail,
    `This request was approved, but ${what} since its card was made, so nothing was sent. Retry, and a person is asked about it as it is now.`,
  );

async function answerIn({ status, headers, body }: Response, read: Read, call: Call): Promise<Found> {
  const [refused] = valuesOf(headers, "x-tidegate-error");
  if (status >= 300)
    return refused && /^[a-z_]{1,32}$/.test(refused) ? `the read ended in ${refused}` : `the origin answered ${status}`;
  const onlyStart = typeof read.values === "string";
  const limit = MAX_BYTES[onlyStart ? "start" : read.fresh ? "fresh" : "usual"];
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of body ? streamOf(body.content) : []) {
    chunks.push(chunk);
    length += chunk.length;
    if (length > limit && onlyStart) break;
    if (length > limit) return `the origin's answer is longer than ${limit / 2 ** 20} MiB`;
    // Once as a value, and once in the body that it may be pinned in.
    if (call.body.charge(2 * chunk.length)) return "the gate has no room for the origin's answer";
  }
  return valuesIn(read, Buffer.concat(chunks));
}

export class Lookups {
  readonly #entriesOf: EntriesOf;
  readonly #cache = new LRUCache<string, Found>({
    maxSize: 8 * 1024 * 1024,
    sizeCalculation: (found, key) => 200 + key.length + JSON.stringify(found).length,
    ttl: CACHE_MS,
  });

  constructor(entriesOf: EntriesOf) {
    this.#entriesOf = entriesOf;
  }

  /** Adds the answers to the facts. */
  async meet(call: Call, reads: Read[]): Promise<undefined> {
    const answers = await Promise.all(
      reads.map(async (read) => [keyOf(read), await this.#answer(call, read)] as const),
    );
    call.facts.answers = new Map([...(call.facts.answers ?? []), ...answers]);
    return undefined;
  }

  /** Refuses a request whose card no longer tells the truth. */
  async confirm(call: Call, unchanged: LookedUp["unchanged"] = []): Promise<Stop | undefined> {
    const again = new Map<string, Found>();
    for (const { read, name, value } of unchanged) {
      const found = again.get(keyOf(read)) ?? (await this.#answer(call, read));
      again.set(keyOf(read), found);
      if (call.exchange.cancellation.happened) return LEFT;
      if (typeof found === "string")
        return changed(`the gate cannot tell (${found}) whether its ${name} has changed`, "subject_unknown");
      if (found[name] !== value) return changed(`its ${name} has changed`);
    }
    return undefined;
  }

  async #answer(call: Call, read: Read): Promise<Found> {
    const { attempt } = call.facts;
    const { context, destination } = call.found;
    if (attempt.kind !== "head" || !context || !destination) return "the request is not known";
    const { uid, user } = context.sandbox;
    const key = JSON.stringify([uid, user, formatOrigin(attempt.origin), keyOf(read), read.platform]);
    const cached = read.fresh ? undefined : this.#cache.get(key);
    if (cached) return cached;
    const entries = entriesFor(this.#entriesOf, context, destination);
    const names = [...INHERITED, ...entries.flatMap(({ header }) => header?.toLowerCase() ?? [])];
    const inherited = call.exchange.headers.filter(([name]) => names.includes(name.toLowerCase()));
    const found = await send(call, attempt, read, inherited);
    if (typeof found !== "string" && !read.fresh) this.#cache.set(key, found);
    return found;
  }
}

async function send(call: Call, request: RequestHead, read: Read, inherited: Header[]): Promise<Found> {
  const content = read.body === undefined ? undefined : Buffer.from(read.body);
  const headers: Header[] = [...inherited, ...read.headers, ["Accept-Encoding", "identity"]];
  if (content) headers.push(["Content-Length", String(content.length)]);
  // GitHub refuses a request without one.
  if (valuesOf(headers, "user-agent").length === 0) headers.push(["User-Agent", "tidegate"]);
  const cancellation = new Cancellation();
  call.exchange.cancellation.listen(() => cancellation.announce());
  const timer = setTimeout(() => cancellation.announce(), TIMEOUT_MS);
  let found: Found = `the origin did not answer in ${TIMEOUT_MS / 1000} seconds`;
  await call.pass({
    multiplexed: call.exchange.multiplexed,
    method: read.method,
    target: formatOrigin(request.origin) + read.target,
    headers,
    body: content && { content, trailers: NO_TRAILERS },
    upgrade: false,
    lookup: { name: read.name, for: request, platform: read.platform },
    cancellation,
    inform: () => {},
    async respond(response) {
      found = await answerIn(response, read, call).catch(() => "the origin's answer was cut short");
      if (response.body) streamOf(response.body.content).destroy();
      return "complete";
    },
  });
  clearTimeout(timer);
  // Frees a connection whose answer was not read to its end.
  cancellation.announce();
  return found;
}
