import type { EntryOwner } from "../../lib/inject/entry.ts";
import type { ClusterConfig } from "../../lib/policy/model/config.ts";
import type { Sandbox } from "../../lib/sandbox/sandbox.ts";
import type { ReadyReplicas } from "../../lib/store/revisions.ts";

/** What the API must know of the sandboxes, and of the data plane that serves them. */
export interface Sandboxes {
  /** A namespace's sandboxes, as of now. */
  within(namespace: string): Promise<Sandbox[]>;
  /** The sandboxes with an id, as of now: an older answer could give one user's credential to another. */
  find(namespace: string, id: string): Promise<Sandbox[]>;
  /** Every sandbox that exists now. */
  owners(): Promise<EntryOwner[]>;
  /** Whether some sandbox of a namespace has this user. The answer may lag by a moment. */
  worksFor(namespace: string, user: string): Promise<boolean>;
  /** Whether an address is a sandbox's, or that of a data plane, which connects only on a sandbox's behalf. */
  sendsFrom(address: string): boolean;
  /** Throws while there is none. */
  cluster(): ClusterConfig;
  /** Without it, a replica is ready while its heartbeat is fresh. */
  readyReplicas?: ReadyReplicas;
}
