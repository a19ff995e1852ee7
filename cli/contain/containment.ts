// What a contained command is given, besides its working folder and the system.
import type { Endpoint } from "../../lib/endpoint.ts";
import type { UrlPattern } from "../../lib/policy/model/config.ts";

export interface Mount {
  path: string;
  writable?: boolean;
}

export const writablePaths = (mounts: Mount[] = []): string[] =>
  mounts.filter(({ writable }) => writable).map(({ path }) => path);

export interface HomeFile {
  /** Relative to the private home. */
  path: string;
  text: string;
  /** Written only if it is missing or the last run had another text, so that the command's own changes last. */
  once?: boolean;
  executable?: boolean;
}

export interface Containment {
  /** With the working folder, this picks the private home. */
  home: string;
  /** Each is at the same path inside. */
  mounts: Mount[];
  /** Set as they are. The gate's own variables win. */
  env: Record<string, string>;
  files: HomeFile[];
  /** Ports of the command's loopback that the user's loopback leads to. */
  publish: number[];
  /** Paths that stay read-only, or out of sight, even inside a writable folder. */
  readOnly: string[];
  hidden: string[];
}

/** The gate, as its sandbox needs to know it. */
export interface GateAccess {
  /** The proxy, the CA's files and the placeholders. */
  variables: Record<string, string>;
  proxy: Endpoint;
  /** The same proxy, for a client of this user that cannot send the password. */
  door: Endpoint;
  /** Holds only the CA's public files. */
  trustFolder: string;
  apps: UrlPattern[];
  registries: UrlPattern[];
  /** Those that the EgressPolicies name. */
  ports: number[];
  internal: Endpoint[];
  socks?: Endpoint;
}
