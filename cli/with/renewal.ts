// Keeps up with a sign-in, whose token lasts for hours. Its own program renews it, so only that spends the refresh token.
import { startLoop } from "../../lib/async/loop.ts";
import type { Log } from "../../lib/log.ts";
import { type Credential, describeSource, findCredential, outputOf } from "./credentials.ts";

/** The agents renew a token only in its last five minutes. */
const DUE_MS = 4 * 60_000;
const RENEWAL_MS = 60_000;
const POLL_MS = 2000;

const endsWithin = ({ expiresAt = Infinity }: Credential, ms: number): boolean => expiresAt < Date.now() + ms;

const reread = async (old: Credential, env: NodeJS.ProcessEnv): Promise<Credential> =>
  (await findCredential([old.source], env)) ?? old;

/** Renews a credential that is due, in place. Throws if it has expired all the same. */
export async function renew(credential: Credential, env: NodeJS.ProcessEnv, stop?: AbortSignal): Promise<void> {
  const { source } = credential;
  if (source.renew && endsWithin(credential, DUE_MS)) {
    const signal = AbortSignal.any([AbortSignal.timeout(RENEWAL_MS), ...(stop ? [stop] : [])]);
    // Its status says nothing of the token.
    await outputOf(source.renew, env, "ignore", signal).catch(() => {});
    Object.assign(credential, await reread(credential, env));
  }
  if (endsWithin(credential, 0))
    throw new Error(
      `the sign-in in ${describeSource(source)} has expired. Use the agent once outside the sandbox, to renew it.`,
    );
}

/** Calls `changed` when the credential has another value, whoever renewed it. Returns the function that stops it. */
export function followRenewals(
  credential: Credential,
  changed: () => void,
  { env, log }: { env: NodeJS.ProcessEnv; log: Log },
): () => Promise<void> {
  let nextTry = 0;
  async function poll(signal: AbortSignal): Promise<void> {
    const { value } = credential;
    const due = endsWithin(credential, DUE_MS) && Date.now() >= nextTry;
    // A file is cheap to read, and a keychain is not.
    if (due || credential.source.file) Object.assign(credential, await reread(credential, env));
    if (due) {
      nextTry = Date.now() + RENEWAL_MS;
      await renew(credential, env, signal).catch(({ message }: Error) =>
        log.warn({ event: "sign_in_expired" }, message),
      );
    }
    if (credential.value !== value) changed();
  }
  return startLoop(poll, { everyMs: POLL_MS }).stop;
}
