// Short-lived tokens of the organization's. Minting spends nothing, so each replica has its own, in memory only.
import { createPrivateKey } from "node:crypto";
import { type JWTPayload, SignJWT } from "jose";
import { LRUCache } from "lru-cache";
import { hasExpired, isDue, type Lifetime, lifetime } from "../credentials/credential.ts";
import { sha256 } from "../digest.ts";
import type { MintConfig } from "../policy/model/credential-config.ts";
import { jsonOf, ProviderError, type ProviderFetch } from "./provider-fetch.ts";
import { type Failure, SingleFlight } from "./single-flight.ts";
import { isToken, requestTokens, type Tokens } from "./token.ts";

/** For a provider that does not say. */
const ASSUMED_SECONDS = 600;

function signJwt(claims: JWTPayload, privateKey: string, kid?: string): Promise<string> {
  // A minute back allows for a clock that runs ahead, and GitHub takes no JWT that lives past ten minutes.
  const iat = Math.floor(Date.now() / 1000) - 60;
  return new SignJWT({ ...claims, iat, exp: iat + 540 })
    .setProtectedHeader({ alg: "RS256", typ: "JWT", kid })
    .sign(createPrivateKey(privateKey));
}

async function installationToken(
  fetch: ProviderFetch,
  mint: Extract<MintConfig, { kind: "githubApp" }>,
): Promise<Tokens> {
  const { url, appId, privateKey, repositories, permissions } = mint;
  const issuedAt = Date.now();
  const headers = {
    authorization: `Bearer ${await signJwt({ iss: appId }, privateKey)}`,
    accept: "application/vnd.github+json",
    "content-type": "application/json",
  };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify({ repositories, permissions }) });
  const { token, expires_at } = await jsonOf(response);
  if (!response.ok || !isToken(token))
    throw new ProviderError(`${new URL(url).host} answered ${response.status} and gave no token`);
  const expiresIn = (Date.parse(String(expires_at)) - issuedAt) / 1000;
  return { fields: { access_token: token }, issuedAt, expiresIn: Number.isNaN(expiresIn) ? undefined : expiresIn };
}

async function mintToken(fetch: ProviderFetch, mint: MintConfig): Promise<Tokens> {
  if (mint.kind === "githubApp") return installationToken(fetch, mint);
  const scope = mint.scopes?.join(" ");
  if (mint.kind === "clientCredentials") {
    return requestTokens(fetch, mint, "client_credentials", { ...mint.tokenParameters, ...(scope && { scope }) });
  }
  const { tokenUrl, email, subject, privateKey, keyId } = mint;
  const assertion = await signJwt({ iss: email, sub: subject, aud: tokenUrl, scope }, privateKey, keyId);
  return requestTokens(fetch, { tokenUrl }, "urn:ietf:params:oauth:grant-type:jwt-bearer", { assertion });
}

export interface Minted extends Lifetime {
  token: string;
  /** Whether the origin has answered it with a 401. */
  rejected?: boolean;
  /** The tokens before it, which may still be good, and so must not reach a sandbox either. */
  replaced: Omit<Minted, "replaced">[];
}

/** Each costs a search of every answer. */
const MAX_REPLACED = 8;

const stillGood = ({ replaced, ...last }: Minted): Minted["replaced"] =>
  [last, ...replaced].filter((any) => !hasExpired(any)).slice(0, MAX_REPLACED);

export const needsMinting = (minted?: Minted): boolean => !minted || isDue(minted, minted.rejected);

/** A token outlasts a reload of the configuration unless its own part has changed, and never crosses tenants. */
export class MintedTokens {
  readonly #tokens = new LRUCache<string, Minted>({ max: 10_000 });
  readonly #keys = new WeakMap<MintConfig, string>();
  readonly #singleFlight = new SingleFlight();

  get(namespaceUid: string, mint: MintConfig): Minted | undefined {
    return this.#tokens.get(this.#key(namespaceUid, mint));
  }

  /** Without a failure, `get` now gives the token to use. `failed` hears of each failed call once. */
  mint(
    namespaceUid: string,
    mint: MintConfig,
    fetch: ProviderFetch,
    failed: (why: string) => void,
  ): Promise<Failure | undefined> {
    const key = this.#key(namespaceUid, mint);
    const old = this.#tokens.get(key);
    const renew = async (): Promise<Failure | undefined> => {
      try {
        const { fields, issuedAt, expiresIn = ASSUMED_SECONDS } = await mintToken(fetch, mint);
        const minted = { token: fields.access_token ?? "", ...lifetime(issuedAt, expiresIn, true) };
        this.#tokens.set(key, { ...minted, replaced: old ? stillGood(old) : [] });
        return undefined;
      } catch (error) {
        const why = error instanceof ProviderError ? error.message : "its key or client cannot make a token request";
        failed(why);
        return { ended: false, why };
      }
    };
    return this.#singleFlight.join(key, () => old !== undefined && !hasExpired(old), renew);
  }

  #key(namespaceUid: string, mint: MintConfig): string {
    const digest = this.#keys.get(mint) ?? sha256(JSON.stringify(mint));
    this.#keys.set(mint, digest);
    return namespaceUid + digest;
  }
}
