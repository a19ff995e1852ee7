import { createPrivateKey } from "node:crypto";
import type { Mint } from "../../../crds/common.ts";
import type { Fields, MintConfig } from "../model/credential-config.ts";
import { suggestion } from "../model/nearest.ts";
import type { CredentialContext } from "./credential-context.ts";
import { checkEndpoint } from "./oauth.ts";

const PATH = ["spec", "credentials", "mint"];

/** What is wrong with the Secret, in words that quote none of it. */
class Unusable extends Error {}

function need(values: Record<string, unknown>, name: string, holder = "the Secret"): string {
  const value = values[name];
  if (typeof value === "string" && value.trim()) return value.trim();
  const others = Object.keys(values).filter((key) => key !== name);
  throw new Unusable(`${holder} has no key "${name}"${suggestion(name, others)}`);
}

function rsaKey(text: string): string {
  try {
    // A key that has passed through a .env file has its line breaks written out.
    const pem = text.replaceAll("\\n", "\n");
    const { asymmetricKeyType, asymmetricKeyDetails } = createPrivateKey(pem);
    if (asymmetricKeyType === "rsa" && (asymmetricKeyDetails?.modulusLength ?? 0) >= 2048) return pem;
  } catch {
    // OpenSSL's reason would not help.
  }
  throw new Unusable("private_key must be an unencrypted RSA key of 2048 bits or more, in PEM");
}

function keyFile(secret: Fields): Record<string, unknown> {
  // kubectl create secret --from-file keeps the name under which Google hands the file out.
  const files = Object.keys(secret).filter((name) => name.endsWith(".json"));
  const text = need(secret, files.length === 1 ? files.join() : "key.json");
  try {
    return { ...JSON.parse(text) };
  } catch {
    throw new Unusable("the service account's key file is not JSON");
  }
}

function compile(mint: Mint, secret: Fields, { catalog, urls, report }: CredentialContext): MintConfig {
  const { githubApp, clientCredentials, googleServiceAccount } = mint;
  const invalid = (path: string[], message: string): void =>
    report({ severity: "invalid", reason: "InvalidAuth", path: [...PATH, ...path], message });
  if (githubApp) {
    const { apiUrl = "https://api.github.com", ...limits } = githubApp;
    checkEndpoint(apiUrl, [...PATH, "githubApp", "apiUrl"], report);
    if (!githubApp.apiUrl && urls.some(({ mounts }) => mounts))
      invalid(["githubApp"], "the app's urls are not GitHub's own; set apiUrl");
    const installation = need(secret, "installation_id");
    if (!/^\d+$/.test(installation)) throw new Unusable("installation_id must be a number");
    const url = `${apiUrl.trim().replace(/\/$/, "")}/app/installations/${installation}/access_tokens`;
    return {
      kind: "githubApp",
      url,
      appId: need(secret, "app_id"),
      privateKey: rsaKey(need(secret, "private_key")),
      ...limits,
    };
  }
  if (clientCredentials) {
    checkEndpoint(clientCredentials.tokenUrl, [...PATH, "clientCredentials", "tokenUrl"], report);
    const client = { id: need(secret, "client_id"), secret: need(secret, "client_secret") };
    return { kind: "clientCredentials", ...clientCredentials, client };
  }
  const { scopes = catalog?.oauth?.scopes ?? [], subject } = googleServiceAccount ?? {};
  if (scopes.length === 0)
    invalid(["googleServiceAccount"], "set scopes, such as [https://www.googleapis.com/auth/cloud-platform]");
  const file = { token_uri: "https://oauth2.googleapis.com/token", ...keyFile(secret) } as Record<string, unknown>;
  const [tokenUrl = "", email = "", pem = ""] = ["token_uri", "client_email", "private_key"].map((name) =>
    need(file, name, "the key file"),
  );
  checkEndpoint(tokenUrl, ["spec", "credentials", "secretRef"], report);
  const keyId = typeof file.private_key_id === "string" ? file.private_key_id : undefined;
  return { kind: "googleServiceAccount", tokenUrl, email, keyId, privateKey: rsaKey(pem), scopes, subject };
}

/** Undefined if the Secret does not hold what the mint needs. */
export function compileMint(mint: Mint, secret: Fields, context: CredentialContext): MintConfig | undefined {
  try {
    return compile(mint, secret, context);
  } catch (error) {
    if (!(error instanceof Unusable)) throw error;
    const path = ["spec", "credentials", "secretRef"];
    context.report({ severity: "waiting", reason: "SecretValueInvalid", path, message: error.message });
    return undefined;
  }
}
