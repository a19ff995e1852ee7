// Finds a credential where its user keeps it. No message holds a value, or a line of the user's that might hold one.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type { CredentialSource } from "../../crds/catalog.ts";
import { PLACEHOLDER } from "../../crds/names.ts";
import { readUpTo } from "../../lib/async/read-up-to.ts";
import { outsideProject } from "../manifests/outside-project.ts";

const MAX_OUTPUT_BYTES = 2 ** 20;

/** What a line of shell prints, without its last line break. Throws if it fails. */
export async function outputOf(command: string, env: NodeJS.ProcessEnv, stderr: "inherit" | "ignore"): Promise<string> {
  // Standard input is the agent's. A password manager asks on the terminal itself.
  const child = spawn("/bin/sh", ["-c", command], { ...outsideProject(env), stdio: ["ignore", "pipe", stderr] });
  const reading = readUpTo(child.stdout, MAX_OUTPUT_BYTES).finally(() => child.stdout.destroy());
  const [output, [status, signal]] = await Promise.all([reading, once(child, "exit")]);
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
  return command ? outputOf(command, env, "ignore") : readFile(join(env.HOME ?? homedir(), file), "utf8");
}

async function valueAt(source: CredentialSource, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const text = await textOf(source, env);
  const value: unknown =
    source.field?.split(".").reduce((inner, key) => inner[key], JSON.parse(text)) ?? (source.field ? "" : text);
  // A shell that is behind a gate has the placeholder.
  return typeof value === "string" && value.trim() !== PLACEHOLDER ? value.trim() : undefined;
}

export function describeSource({ env, command, file }: CredentialSource): string {
  return env ? `$${env}` : command ? `\`${command}\`` : `~/${file}`;
}

/** The first source that has a value. One that is missing or fails has none. */
export async function findCredential<Source extends CredentialSource>(
  sources: Source[],
  env: NodeJS.ProcessEnv,
): Promise<{ source: Source; value: string } | undefined> {
  for (const source of sources) {
    const value = await valueAt(source, env).catch(() => undefined);
    if (value) return { source, value };
  }
  return undefined;
}
