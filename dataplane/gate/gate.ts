import type { Approvals } from "../../lib/approvals/approvals.ts";
import type { Audit } from "../../lib/audit/record.ts";
import type { Guard } from "../../lib/destination/guard.ts";
import type { EntriesOf } from "../../lib/inject/entry.ts";
import type { Log } from "../../lib/log.ts";
import type { MintedTokens } from "../../lib/oauth/mint.ts";
import type { UserTokens } from "../../lib/oauth/refresh.ts";
import type { ClusterConfig } from "../../lib/policy/model/config.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import type { Configuration } from "../configuration.ts";
import type { Limits } from "../limits/limits.ts";
import type { HttpSse } from "../protocols/mcp/http-sse.ts";
import type { Dialer } from "../relay/dial.ts";
import type { Upstream } from "../relay/upstream.ts";
import type { Meter } from "./meter.ts";
import type { Traffic } from "./traffic.ts";

/** What the phases of every request share. */
export interface Gate {
  configuration: Configuration;
  sandboxes: SandboxIndex;
  entriesOf: EntriesOf;
  /** A gate that opens its store on the first question has none until then. */
  approvals: Pick<Approvals, "ask" | "cancel"> & Partial<Pick<Approvals, "store">>;
  httpSse: HttpSse;
  guardFor(cluster: ClusterConfig): Guard;
  /** Absent in a gate without a store. */
  users?: UserTokens;
  minted: MintedTokens;
  dialer: Dialer;
  upstream: Upstream;
  traffic: Traffic;
  limits: Limits;
  log: Log;
  audit: Audit;
  /** Takes the record of every request of a sandbox. */
  tally: Audit;
  meter: Meter;
}
