// `tidegate ca`. It works on where the CA is kept, so whoever may write there may rotate, also while the gate is down.
import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import type { AuthorityPem } from "../../lib/pki/authority.ts";
import type { KeyType } from "../../lib/pki/key-type.ts";
import type { Roots } from "../../lib/pki/roots.ts";
import { printable } from "../../lib/terminal-text.ts";
import { columns, printJson } from "../client/print.ts";
import { defaultStateFolder } from "../state/default-folder.ts";
import { type CaStore, localCa } from "./store.ts";

interface CaOptions {
  cluster?: string;
  state?: string;
  json?: boolean;
}

interface RotateOptions extends CaOptions {
  revoke?: boolean;
  keyType?: KeyType;
  cert?: string;
  key?: string;
}

/** `kubectl tidegate` never means this machine. */
const clusterOf = ({ cluster, state }: CaOptions): string | undefined =>
  cluster ?? (state === undefined && process.env.TIDEGATE_API === "cluster" ? "tidegate" : undefined);

async function open(options: CaOptions): Promise<CaStore> {
  const [cluster, state] = [clusterOf(options), options.state];
  if (cluster === "" || state === "") throw new Error("--cluster and --state must not be empty.");
  return cluster ? (await import("./cluster.ts")).clusterCa(cluster) : localCa(state ?? defaultStateFolder());
}

function print(roots: Roots, sandboxes: string[] | undefined, json?: boolean): void {
  const signing = roots.all.map(({ authority: { certificate, keyType, notAfter }, ...root }) => {
    const state = root.generation === roots.generation ? "current" : "retiring";
    return { ...root, certificate, keyType, state, until: notAfter.toISOString() };
  });
  const published = [...roots.former.map((root) => ({ ...root, state: "keyless" })), ...signing];
  published.sort((one, other) => other.generation - one.generation);
  const items = published.map(({ generation, state, since, brought, certificate, keyType, until }) => {
    const { subject, fingerprint256: fingerprint } = new X509Certificate(certificate);
    return {
      generation,
      state,
      sandboxes: sandboxes?.filter((label) => label === `${generation}`).length,
      keyType,
      source: brought ? "user" : "tidegate",
      since,
      expiresAt: until,
      subject: subject?.replaceAll("\n", ", ") ?? "",
      fingerprint,
    };
  });
  if (json) return void printJson({ items });
  const header = ["ROOT", "STATE", ...(sandboxes ? ["SANDBOXES"] : []), "KEY", "SOURCE", "EXPIRES", "SUBJECT"];
  const rows = items.map(({ generation, state, sandboxes, keyType, source, expiresAt, subject }) =>
    [generation, state, sandboxes ?? [], keyType, source, expiresAt.slice(0, 10), printable(subject)]
      .flat()
      .map(String),
  );
  process.stdout.write(columns(header, rows));
}

export async function status(options: CaOptions): Promise<void> {
  const store = await open(options);
  print(await store.read(), await store.sandboxes?.(), options.json);
}

function readBrought({ cert, key }: RotateOptions): AuthorityPem | undefined {
  if (cert === undefined && key === undefined) return undefined;
  if (!cert || !key) throw new Error("--cert and --key go together.");
  // The decoder drops a byte order mark.
  const read = (file: string): string => new TextDecoder().decode(readFileSync(file));
  return { certificate: read(cert), key: read(key) };
}

export async function rotate(options: RotateOptions): Promise<void> {
  const { keyType, revoke } = options;
  const cluster = clusterOf(options);
  if (cluster && (options.cert ?? options.key))
    throw new Error("A cluster takes your own CA from the chart's ca.secretName.");
  const source = { keyType, brought: readBrought(options) };
  const store = await open(options);
  // First, so that a missing right does not look like a rotation that failed.
  const sandboxes = await store.sandboxes?.();
  const roots = await store.change(async (roots) => {
    if (cluster && roots.newest.brought) {
      if (revoke && roots.all.length + roots.former.length > 1) return roots.revoke();
      throw new Error("This CA is your own. Renew it in its Secret; after that, --revoke drops the older roots.");
    }
    const rotated = await roots.rotate(source);
    return revoke ? rotated.revoke() : rotated;
  }, source);
  print(roots, sandboxes, options.json);
  if (revoke)
    process.stderr.write("The older roots are revoked. Restart the sandboxes and API callers that had them.\n");
  else if (cluster) process.stderr.write("Have the API's callers read ca.crt again, before the old root retires.\n");
}
