// Finds a credential where its user keeps it. No message holds a value, or a line of the user's that might hold one.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { parse as parseToml } from "smol-toml";
import type { CredentialSource } from "../../crds/catalog.ts";
import { isPlaceholder } from "../../crds/names.ts";
import { readUpTo } from "../../lib/async/read-up-to.ts";
import { outsideProject } from "../manifests/outside-project.ts";

export interface Source extends CredentialSource {
  /** Beside `field`: where the JSON says when it expires, in milliseconds. */
  expires?: string;
  /** A line of shell that renews it if it is about to expire. */
  renew?: string;
}

export interface Credential<From extends Source = Source> {
  source: From;
  value: string;
  expiresAt?: number;
}

const MAX_OUTPUT_BYTES = 2 ** 20;

/** What a line of shell prints, without its last line break. Throws if it fails. */
export async function outputOf(
  command: string,
  env: NodeJS.ProcessEnv,
  stderr: "inherit" | "ignore",
  stop?: AbortSignal,
): Promise<string> {
  // Standard input is the agent's. A password manager asks on the terminal itself.
  const child = spawn("/bin/sh", ["-c", command], {
    ...outsideProject(env),
    stdio: ["ignore", "pipe", stderr],
    signal: stop,
  });
  const reading = readUpTo(child.stdout, MAX_OUTPUT_BYTES).finally(() => child.stdout.destroy());
  const [output, [status, signal]] = await Promise.all([reading, once(child, "exit")]).finally(() =>
    child.stdout.destroy(),
  );
  if (!output) throw new Error("printed more than 1 MiB");
  if (status === 127) throw new Error("was not found; it runs in /, with no program from the working folder");
  if (status !== 0) throw new Error(signal ? `was ended by ${signal}` : `exited with ${status}`);
  return output.toString().replace(/\r?\n$/, "");
}

async function textOf(
  { env: variable, command, file = "" }: CredentialSource,
  env: NodeJS.ProcessEnv,
): Promise<string> {
  if (variable) return env[variable] ?? "";
  return command ? outputOf(command, env, "ignore") : readFile(resolve(env.HOME ?? homedir(), file), "utf8");
}

/** A JWT says itself when it expires. */
function expiryOf(token: string): number | undefined {
  try {
    return JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString()).exp * 1000 || undefined;
  } catch {
    return undefined;
  }
}

async function credentialAt(source: Source, env: NodeJS.ProcessEnv): Promise<Omit<Credential, "source"> | undefined> {
  const text = await textOf(source, env);
  const parse: (text: string) => ReturnType<JSON["parse"]> = source.file?.endsWith(".toml") ? parseToml : JSON.parse;
  const at = (field: string): unknown => field.split(".").reduce((inner, key) => inner[key], parse(text));
  const written = source.field ? at(source.field) : text;
  const value = typeof written === "string" ? written.trim() : "";
  // A shell that is behind a gate has the placeholder.
  if (!value || isPlaceholder(value)) return undefined;
  if (source.expires) return { value, expiresAt: Number(at(source.expires)) || undefined };
  return { value, expiresAt: source.renew ? expiryOf(value) : undefined };
}

export function describeSource({ env, command, file = "" }: CredentialSource): string {
  return env ? `$${env}` : command ? `\`${command}\`` : isAbsolute(file) ? file : `~/${file}`;
}

/** From the first source that has one. One that is missing or fails has none. */
export async function findCredential<From extends Source>(
  sources: From[],
  env: NodeJS.ProcessEnv,
): Promise<Credential<From> | undefined> {
  for (const source of sources) {
    const found = await credentialAt(source, env).catch(() => undefined);
    if (found) return { ...found, source };
  }
  return undefined;
}
