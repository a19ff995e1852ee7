// A root whose key has been deleted. The API's callers may still trust only it, so it has signed one last leaf.
import { type Authority, DAY_MS, issueLeaf } from "./authority.ts";

export interface FormerRoot extends Pick<Authority, "certificate" | "root" | "keyType"> {
  generation: number;
  since: string;
  brought: boolean;
  /** When it stops being published. */
  until: string;
  /** It serves these hosts, and can sign nothing. */
  leaf: { hosts: string[]; cert: string; key: string };
}

export function isFormerRoot(former?: Partial<FormerRoot>): boolean {
  const { generation, certificate, root, until, leaf } = former ?? {};
  const isPem = [certificate, root, leaf?.cert, leaf?.key].every((pem) => typeof pem === "string");
  return isPem && Array.isArray(leaf?.hosts) && [generation, Date.parse(until ?? "")].every(Number.isInteger);
}

export async function makeFormer(
  {
    generation,
    since,
    brought,
    authority,
  }: Pick<FormerRoot, "generation" | "since" | "brought"> & { authority: Authority },
  hosts: string[],
  until: Date,
  now: Date,
): Promise<FormerRoot> {
  // A day more, for an operator that is late in replacing it.
  const { cert, key } = await issueLeaf(authority, hosts, now, +until - +now + DAY_MS);
  const { certificate, root, keyType } = authority;
  return {
    generation,
    since,
    brought,
    certificate,
    root,
    keyType,
    until: until.toISOString(),
    leaf: { hosts, cert, key },
  };
}
