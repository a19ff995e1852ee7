import { lookup } from "node:dns/promises";
import { LRUCache } from "lru-cache";
import { canonicalAddress } from "./host.ts";

/** Every address of a name, in canonical form. */
export type Resolve = (name: string) => Promise<string[]>;

const REMEMBER_MS = 5000;

/** The system's resolver, which knows the hosts file and a cluster's search domains. */
export function systemResolver(): Resolve {
  const answers = new LRUCache<string, Promise<string[]>>({ max: 10_000, ttl: REMEMBER_MS });
  return (name) => {
    let answer = answers.get(name);
    if (!answer) {
      answer = lookup(name, { all: true }).then((found) => found.map(({ address }) => canonicalAddress(address)));
      answers.set(name, answer);
      answer.catch(() => answers.delete(name));
    }
    return answer;
  };
}
