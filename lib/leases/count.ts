// What replicas share under one key. Every time here is in milliseconds by the database's clock.

export interface CountId {
  /** The namespace's UID. */
  tenant: string;
  key: string;
  /** The id of the sandbox whose count it is, if it is one sandbox's. Marks are kept for as long as that exists. */
  sandbox?: string;
}

/** So much has been spent, and counts until then. */
export type Bucket = [until: number, amount: number];

/** A replica's right to act on a count from memory. */
export interface LeaseRecord {
  expires: number;
  /** The piece of a budget that it carries, which counts as spent. */
  piece: number;
  /** How much of the piece is set aside for calls under way, and so cannot be given back. */
  reserved: number;
  /** All that the holder has reported, so that a report which it repeats counts once. Of marks, how many it has seen. */
  spent: number;
  /** When another replica asked for the piece. */
  recalled?: number;
}

/** The first time that something happened. */
export interface Mark {
  name: string;
  at: number;
  note: string;
}

export interface Count {
  buckets: Bucket[];
  leases: Record<string, LeaseRecord>;
  marks: Mark[];
}

export interface Versioned {
  count: Count;
  /** Absent if there is no such count. */
  version?: string;
}

export interface Reading {
  now: number;
  /** When the database was last found to have gone back in time, or 0. */
  rewoundAt: number;
  /** In the order in which they were asked for. */
  counts: Versioned[];
}

export interface Change extends Versioned {
  id: CountId;
  /** After this, the count says nothing that an absent one would not. */
  expires: number;
}

/** Nothing is locked between a read and a write, so a process that is paused holds up no other. */
export interface CountStore {
  read(ids: CountId[]): Promise<Reading>;
  /** Makes each change whose count still has that version, and says which. */
  write(changes: Change[]): Promise<boolean[]>;
  /** Tells the other replicas to read a count soon. They may not hear. */
  wake(id: CountId): void;
  onWake(listener: (id: CountId) => void): () => void;
}

export const noCount = (): Versioned => ({ count: { buckets: [], leases: {}, marks: [] } });

export const nameOf = ({ tenant, key }: CountId): string => `${tenant} ${key}`;

export const sum = (amounts: number[]): number => amounts.reduce((total, amount) => total + amount, 0);
