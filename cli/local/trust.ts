// A local gate's CA while it runs: the files that clients trust, and the leaves that go with them.

import { readFileSync } from "node:fs";
import type { LeafSource } from "../../dataplane/listeners/intercept.ts";
import { startLoop } from "../../lib/async/loop.ts";
import { trustOf } from "../../lib/pki/bundle.ts";
import { certificatesIn } from "../../lib/pki/pem.ts";
import { ROOTS_FILE, Roots } from "../../lib/pki/roots.ts";
import { logChange, UPKEEP_MS, upkeep, watchExpiry } from "../../lib/pki/upkeep.ts";
import type { EnvironmentInput } from "../../lib/sandbox/environment.ts";
import type { SandboxIndex } from "../../lib/sandbox/sandbox-index.ts";
import { CA_LABEL, TRUST_FILES } from "../../lib/sandbox/wiring.ts";
import { StateFolder } from "../state/state.ts";
import type { LocalContext } from "./cleanup.ts";

const PUBLIC = 0o644;

type TrustFiles = Required<Pick<EnvironmentInput, "caFile" | "bundleFile" | "trustStoreFile">>;

export interface LocalTrust {
  files: TrustFiles;
  leaves: LeafSource;
  /** The roots that the files hold. */
  roots(): Roots;
  /** From now on, takes up what `tidegate ca` writes in the folder, rotates when it is due, and retires old roots. */
  follow(sandboxes: SandboxIndex): void;
}

export interface TrustContext extends LocalContext {
  folder: StateFolder;
  /** A second place for the public files, laid out as in a pod. */
  trustDir?: string;
  upstreamCa: string[];
}

/** Node skips a certificate that it cannot read, which would show only later, as an untrusted origin. */
export function readCa(file: string, flag: string): string[] {
  try {
    const certificates = certificatesIn(readFileSync(file, "utf8"));
    if (certificates.length === 0) throw new Error("it holds no PEM certificate");
    return certificates.map(String);
  } catch (error) {
    throw new Error(`cannot read ${flag} ${file}: ${(error as Error).message}`);
  }
}

export const readUpstreamCa = (file: string): string[] => readCa(file, "--upstream-ca");

function publish(roots: Roots, { folder, trustDir, upstreamCa }: TrustContext): TrustFiles {
  const trust = trustOf(roots, upstreamCa);
  if (trustDir) {
    const shared = new StateFolder(trustDir, 0o755);
    if (`${folder.path()}/`.startsWith(`${shared.path()}/`)) {
      throw new Error("--trust-dir must not hold the state folder: sandboxes would read the CA's key.");
    }
    // The generation comes last, because a sandbox takes it as the sign that the others are there.
    for (const part of ["ca", "extra", "bundle", "trustStore", "generation"] as const) {
      shared.write(TRUST_FILES[part], trust[part], PUBLIC);
    }
  }
  folder.write("ca.pem", trust.ca, PUBLIC);
  return {
    caFile: folder.write("ca-extra.pem", trust.extra, PUBLIC),
    bundleFile: folder.write("ca-bundle.pem", trust.bundle, PUBLIC),
    trustStoreFile: folder.write(TRUST_FILES.trustStore, trust.trustStore, PUBLIC),
  };
}

export function openTrust(first: Roots, context: TrustContext): LocalTrust {
  const { folder, log, cleanup } = context;
  let roots = first;
  let stopWarning = watchExpiry(roots.newest.authority, log);
  cleanup.add(() => stopWarning());

  async function look(isNeeded: (generation: number) => boolean): Promise<void> {
    const text = readFileSync(folder.path(ROOTS_FILE), "utf8");
    const stored = text === roots.text ? roots : await Roots.read(text);
    const kept = await upkeep(stored, { brought: stored.newest.brought ? stored.newest : undefined }, isNeeded);
    const next = kept === stored ? stored : await folder.changeAuthority((now) => (now.text === text ? kept : now));
    if (next.text === roots.text) return;
    publish(next, context);
    logChange(log, roots, next);
    stopWarning();
    stopWarning = watchExpiry(next.newest.authority, log);
    roots = next;
  }

  function follow(sandboxes: SandboxIndex): void {
    // A sandbox from the manifests has no such label, and is as old as the gate.
    const isNeeded = (generation: number): boolean =>
      sandboxes.all().some(({ labels }) => (labels[CA_LABEL] ?? `${first.generation}`) === `${generation}`);
    function failed({ message }: Error, previous?: Error): void {
      if (message !== previous?.message) log.error({ event: "ca_ignored" }, `Keeping the CA as it was: ${message}`);
    }
    cleanup.add(startLoop(() => look(isNeeded), { everyMs: UPKEEP_MS, atOnce: true, failed }).stop);
  }

  return {
    files: publish(roots, context),
    leaves: { contextFor: (...args) => roots.contextFor(...args) },
    roots: () => roots,
    follow,
  };
}
