// A database URL's TLS parameters as libpq reads them. pg gives the same words other meanings.
// https://www.postgresql.org/docs/current/libpq-ssl.html
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { ConnectionOptions, SecureVersion } from "node:tls";

/** Whether each attempt at a connection uses TLS. */
const MODES: Record<string, boolean[]> = {
  disable: [false],
  allow: [false, true],
  prefer: [true, false],
  require: [true],
  "verify-ca": [true],
  "verify-full": [true],
};

/** With the variable that stands in for each. */
const PARAMETERS: Record<string, string | undefined> = {
  sslmode: "PGSSLMODE",
  sslrootcert: "PGSSLROOTCERT",
  sslcert: "PGSSLCERT",
  sslkey: "PGSSLKEY",
  sslcrl: "PGSSLCRL",
  sslpassword: undefined,
  ssl_min_protocol_version: "PGSSLMINPROTOCOLVERSION",
  channel_binding: "PGCHANNELBINDING",
};

/** In ~/.postgresql. */
const DEFAULT_FILES = {
  sslrootcert: "root.crt",
  sslcert: "postgresql.crt",
  sslkey: "postgresql.key",
  sslcrl: "root.crl",
};

export interface DatabaseUrl {
  /** What is left for pg to read. */
  connectionString: string;
  attempts: boolean[];
  /** Reads the files anew, since certificates are renewed in place. */
  tls(): ConnectionOptions;
  needsChannelBinding: boolean;
}

/** The URL may hold a password, so no message quotes it. */
export function parseDatabaseUrl(url: string, env: NodeJS.ProcessEnv = process.env): DatabaseUrl {
  // pg reads anything else as a path on a host named "base".
  const [, base, query = ""] = /^(postgres(?:ql)?:\/\/[^?]*)(?:\?(.*))?$/s.exec(url.trim()) ?? [];
  if (!base) throw new Error("The database URL must start with postgres://.");
  const given: Record<string, string | undefined> = {};
  for (const [name, variable] of Object.entries(PARAMETERS)) given[name] = variable && env[variable];
  const rest = new URLSearchParams();
  for (const [name, value] of new URLSearchParams(query.replaceAll("+", "%2B"))) {
    if (name === "ssl" && value !== "true") throw new Error("In the database URL, write sslmode in place of ssl.");
    if (name === "ssl") given.sslmode = "require";
    else if (Object.hasOwn(PARAMETERS, name)) given[name] = value;
    else rest.append(name, value);
  }

  const system = given.sslrootcert === "system";
  const mode = given.sslmode ?? (system ? "verify-full" : "prefer");
  const attempts = Object.hasOwn(MODES, mode) && MODES[mode];
  if (!attempts) throw new Error(`The database's sslmode must be one of ${Object.keys(MODES).join(", ")}.`);
  if (system && mode !== "verify-full") throw new Error("The database's sslrootcert=system needs sslmode=verify-full.");
  if (!["disable", "prefer", "require"].includes(given.channel_binding ?? "prefer"))
    throw new Error("The database's channel_binding must be one of disable, prefer, require.");

  /** libpq goes on without a named file that is missing, and so may verify nothing. */
  function read(name: keyof typeof DEFAULT_FILES): Buffer | undefined {
    const usual = env.HOME && join(env.HOME, ".postgresql", DEFAULT_FILES[name]);
    const file = given[name] || (usual && existsSync(usual) && usual);
    try {
      return file ? readFileSync(file) : undefined;
    } catch (error) {
      throw new Error(`cannot read its ${name}: ${(error as Error).message}`);
    }
  }

  function tls(): ConnectionOptions {
    const ca = system ? undefined : read("sslrootcert");
    // Anyone can get a certificate under the public roots, so without a name they prove nothing.
    if (mode === "verify-ca" && !ca) throw new Error("sslmode=verify-ca needs an sslrootcert");
    const cert = read("sslcert");
    return {
      ca,
      crl: ca && read("sslcrl"),
      cert,
      key: cert && read("sslkey"),
      passphrase: given.sslpassword,
      minVersion: (given.ssl_min_protocol_version || undefined) as SecureVersion | undefined,
      rejectUnauthorized: mode === "verify-full" || ca !== undefined,
      ...(mode !== "verify-full" && { checkServerIdentity: () => undefined }),
    };
  }
  return {
    connectionString: rest.size > 0 ? `${base}?${rest}` : base,
    attempts,
    tls,
    needsChannelBinding: given.channel_binding === "require",
  };
}
