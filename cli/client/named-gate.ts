import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { defaultStateFolder } from "../state/default-folder.ts";
import { ApiClient } from "./api-client.ts";

/** The flags of every command that is a client of a running gate. */
export interface ClientOptions {
  api?: string;
  tokenFile?: string;
  caFile?: string;
  state?: string;
  context?: string;
  kubeconfig?: string;
  namespace?: string;
  allNamespaces?: boolean;
  json?: boolean;
}

/** A URL, "local" or "cluster". Without one, the gate that is running on this machine comes before the cluster's. */
export function apiOf(options: ClientOptions, env: NodeJS.ProcessEnv): string | undefined {
  if (options.context ?? options.kubeconfig) return "cluster";
  return options.api ?? (options.state ? undefined : env.TIDEGATE_API || undefined);
}

/** A client for the gate that the options or the environment name, or else for the one that `up` runs. */
export async function namedGate(options: ClientOptions, env: NodeJS.ProcessEnv): Promise<ApiClient> {
  const ca = options.caFile && (await readText(options.caFile, "CA file"));
  if (options.caFile && !ca?.includes("-----BEGIN CERTIFICATE-----"))
    throw new Error(`${options.caFile} holds no PEM certificate.`);

  const api = apiOf(options, env);
  if (!api || api === "local") {
    const ready = await readReadyLine(options.state ?? defaultStateFolder());
    return new ApiClient({ url: ready.api, token: await readToken(options.tokenFile ?? ready.tokenFile), ca });
  }

  // The local gate's token is never sent to an address that was given by hand.
  if (!/^https?:\/\//i.test(api) || !URL.canParse(api))
    throw new Error(`${api} is not the URL of an API. Write it like http://127.0.0.1:8090.`);
  const tokenFile = options.tokenFile ?? env.TIDEGATE_TOKEN_FILE;
  if (tokenFile) return new ApiClient({ url: api, token: await readToken(tokenFile), ca });
  if (!env.TIDEGATE_TOKEN) throw new Error(`${api} needs a token: pass --token-file, or set TIDEGATE_TOKEN.`);
  return new ApiClient({ url: api, token: checkToken(env.TIDEGATE_TOKEN, "TIDEGATE_TOKEN"), ca });
}

async function readReadyLine(folder: string): Promise<{ api: string; tokenFile: string }> {
  const file = join(folder, "ready.json");
  try {
    const { api, tokenFile } = JSON.parse(await readFile(file, "utf8"));
    if (typeof api === "string" && typeof tokenFile === "string") return { api, tokenFile };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code !== "ENOENT") throw new Error(`Cannot read ${file}: ${message}.`);
  }
  throw new Error(`No gate is running from ${folder}. Start one with \`tidegate up\`, or pass --state or --api.`);
}

async function readToken(file: string): Promise<string> {
  return checkToken(await readText(file, "token file"), file);
}

function checkToken(text: string, source: string): string {
  if (!/^[!-~]+$/.test(text.trim())) throw new Error(`${source} must hold one token, and nothing else.`);
  return text.trim();
}

/** Windows PowerShell's `>` writes UTF-16. */
async function readText(file: string, what: string): Promise<string> {
  const bytes = await readFile(file).catch((error: Error) => {
    throw new Error(`Cannot read the ${what} ${file}: ${error.message}.`);
  });
  return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16le" : "utf-8").decode(bytes);
}
