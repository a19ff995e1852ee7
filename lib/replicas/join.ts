import { AuditWriter } from "../audit/audit-writer.ts";
import type { Audit } from "../audit/record.ts";
import { TallyWriter } from "../history/tally-writer.ts";
import type { EntriesOf } from "../inject/entry.ts";
import { EntryCache } from "../inject/entry-cache.ts";
import { UserTokens } from "../oauth/refresh.ts";
import type { SandboxIndex } from "../sandbox/sandbox-index.ts";
import { StopCache } from "../stops/stop-cache.ts";
import { follow } from "../store/revisions.ts";
import type { Store } from "../store/store.ts";
import type { ToolMemory } from "../tools/memory.ts";
import { StoredTools } from "../tools/stored-tools.ts";
import { reportSightings } from "./sightings.ts";

/** What a data plane gets from the store, and gives to it, without a request ever waiting. */
export interface Membership {
  entriesOf: EntriesOf;
  entryChanges: Pick<EntryCache, "on">;
  users: UserTokens;
  tools: ToolMemory;
  stops: StopCache;
  audit: Audit;
  tally: Audit;
  /** Call it after the drain. Tokens and records that the database has yet to take may keep it for `patienceMs`. */
  leave(patienceMs?: number): Promise<void>;
}

/** Resolves once the stops, the inject entries and the users' credentials are loaded. */
export async function joinReplicas(store: Store, replica: string, sandboxes: SandboxIndex): Promise<Membership> {
  const cache = new EntryCache(store);
  const users = new UserTokens(store);
  const stops = new StopCache(() => store);
  const tools = new StoredTools(store);
  const stopFollowing = await follow(store, replica, [stops, cache, users.cache, tools]);
  const stopReporting = reportSightings(store, replica, sandboxes);
  const writer = new AuditWriter(store);
  const tallies = new TallyWriter(store);
  return {
    entriesOf: cache.entriesOf,
    entryChanges: cache,
    users,
    tools,
    stops,
    audit: writer.audit,
    tally: tallies.tally,
    async leave(patienceMs): Promise<void> {
      const recorded = writer.close(patienceMs).then(() => tallies.close());
      await Promise.all([stopFollowing(), stopReporting(), recorded, users.close(patienceMs)]);
    },
  };
}
