import { EventEmitter, once } from "node:events";
import { canonicalAddress } from "../destination/host.ts";
import type { Sandbox } from "./sandbox.ts";

export type Identity =
  | { kind: "sandbox"; sandbox: Sandbox }
  | { kind: "unknown" }
  /** Two running sandboxes claim the address, so it names neither. */
  | { kind: "contested"; claimants: Sandbox[] };

const keysOf = ({ addresses }: Sandbox): string[] => (addresses === "any" ? ["any"] : addresses.map(canonicalAddress));

/** Which sandbox has which address. It emits `change` with the UID of each sandbox that is put or removed. */
export class SandboxIndex extends EventEmitter<{ change: [uid: string] }> {
  readonly #byUid = new Map<string, Sandbox>();
  readonly #byAddress = new Map<string, Sandbox[]>();
  /** Terminating sandboxes whose address another has taken. They never get it back: its new owner may outlive its entry. */
  readonly #displaced = new Set<string>();

  constructor() {
    super();
    // Every connection from an unknown address listens for a moment.
    this.setMaxListeners(0);
  }

  /** Adds a sandbox, or replaces the one with its UID. */
  put(sandbox: Sandbox): void {
    this.#forget(sandbox.uid);
    this.#byUid.set(sandbox.uid, sandbox);
    if (!sandbox.terminating) this.#displaced.delete(sandbox.uid);
    for (const key of new Set(keysOf(sandbox))) {
      const all = [...(this.#byAddress.get(key) ?? []), sandbox];
      this.#byAddress.set(key, all);
      if (all.every(({ terminating }) => terminating)) continue;
      for (const { uid, terminating } of all) if (terminating) this.#displaced.add(uid);
    }
    this.emit("change", sandbox.uid);
  }

  remove(uid: string): void {
    this.#displaced.delete(uid);
    if (this.#forget(uid)) this.emit("change", uid);
  }

  get(uid: string): Sandbox | undefined {
    return this.#byUid.get(uid);
  }

  all(): Sandbox[] {
    return [...this.#byUid.values()];
  }

  identify(address: string): Identity {
    const all = this.#byAddress.get(canonicalAddress(address)) ?? this.#byAddress.get("any") ?? [];
    const claimants = all.filter(({ uid }) => !this.#displaced.has(uid));
    const [sandbox, rival] = claimants;
    if (rival) return { kind: "contested", claimants };
    return sandbox ? { kind: "sandbox", sandbox } : { kind: "unknown" };
  }

  /** As `identify`, but gives the watch a moment to name a new pod, or to drop the one whose address it took. */
  async awaitIdentity(address: string, waitMs: number): Promise<Identity> {
    const signal = AbortSignal.timeout(waitMs);
    while (this.identify(address).kind !== "sandbox" && !signal.aborted)
      await once(this, "change", { signal }).catch(() => {});
    return this.identify(address);
  }

  #forget(uid: string): boolean {
    const known = this.#byUid.get(uid);
    for (const key of known ? keysOf(known) : []) {
      const others = this.#byAddress.get(key)?.filter((sandbox) => sandbox.uid !== uid) ?? [];
      if (others.length > 0) this.#byAddress.set(key, others);
      else this.#byAddress.delete(key);
    }
    return this.#byUid.delete(uid);
  }
}
