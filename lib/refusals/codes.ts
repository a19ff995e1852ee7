// Every refusal code, with its status and its details. `refuse` takes no others, and the manual's page is made from these.
import type { Explained } from "./explained.ts";
import { CREDENTIAL_ERROR, INTERNAL, type NOTES, RATE_LIMITED, UPSTREAM_ERROR } from "./failure-details.ts";
import {
  APPROVAL_EXPIRED,
  DESTINATION_BLOCKED,
  NO_SESSION,
  POLICY_DENIED,
  UNIDENTIFIED,
  USER_REJECTED,
} from "./policy-details.ts";
import { BAD_REQUEST, BODY_TOO_LARGE, FOREIGN_CREDENTIAL, PROXY_AUTHENTICATION } from "./request-details.ts";

export interface RefusalKind {
  status: number;
  /** What the code means, and what to do where there is no detail. */
  about: string;
  details: Explained;
}

export const REFUSALS = {
  bad_request: {
    status: 400,
    about: "The request is malformed, or over a [limit](limits.md#requests). Change it before you retry.",
    details: BAD_REQUEST,
  },
  unidentified_sandbox: {
    status: 403,
    about: "The gate does not know which sandbox is calling. On a cluster, run `tidegate doctor` on the pod.",
    details: UNIDENTIFIED,
  },
  stopped: {
    status: 403,
    about:
      "A person has [stopped](../guides/stop.md) the sandbox. `tidegate stops` says who and why, and `tidegate resume` lifts the stop.",
    details: {},
  },
  destination_blocked: {
    status: 403,
    about: "The sandbox may not connect there. Its [EgressPolicy](../guides/egress.md) decides that.",
    details: DESTINATION_BLOCKED,
  },
  policy_denied: {
    status: 403,
    about:
      "A [policy](../guides/policies.md) or the action's default denies the request. `tidegate explain` shows the rule.",
    details: POLICY_DENIED,
  },
  no_active_session: {
    status: 403,
    about:
      "The request needs an [approval](../guides/approvals.md), and has no active session of the sandbox's user. Start a session, and send its tag.",
    details: NO_SESSION,
  },
  user_rejected: {
    status: 403,
    about: "A person said no. The message has their reason, if they gave one.",
    details: USER_REJECTED,
  },
  approval_expired: {
    status: 403,
    about: "Nobody approved the request in time. Retry when someone is watching `tidegate approvals` or the console.",
    details: APPROVAL_EXPIRED,
  },
  credential_error: {
    status: 403,
    about: "The gate has no usable [credential](../guides/credentials.md) for the request.",
    details: CREDENTIAL_ERROR,
  },
  foreign_credential: {
    status: 403,
    about:
      "The request carries a credential that the gate did not issue, which could send your data to a stranger's account.",
    details: FOREIGN_CREDENTIAL,
  },
  body_too_large: {
    status: 403,
    about:
      "The gate must read the body to judge it, and it is over the [limit](limits.md#requests). Send less at a time, or give the action a plain ALWAYS.",
    details: BODY_TOO_LARGE,
  },
  proxy_authentication_required: {
    status: 407,
    about: "A local gate needs the password in its proxy URL. Use the whole URL from `HTTPS_PROXY`.",
    details: PROXY_AUTHENTICATION,
  },
  rate_limited: {
    status: 429,
    about:
      "A budget or one of the [limits that sandboxes share](limits.md#what-sandboxes-share) is used up. The message says whose.",
    details: RATE_LIMITED,
  },
  upstream_error: {
    status: 502,
    about:
      "The gate got no answer that it can pass on. The message says whether the request was sent. " +
      "A detail in capitals is the system's own code: `ECONNREFUSED` and `ECONNRESET` come from the origin or the network, and `ETIMEDOUT` while connecting has the status 504. " +
      "One such as `UNABLE_TO_VERIFY_LEAF_SIGNATURE` means that the gate does not trust the origin's certificate; give it a private CA with `--upstream-ca`.",
    details: UPSTREAM_ERROR,
  },
  internal_error: {
    status: 503,
    about:
      "The gate could not decide, so it refused. Without a detail, that is a bug, and the log has a `gate_failed` line to report.",
    details: INTERNAL,
  },
} satisfies Record<string, RefusalKind>;

export type RefusalCode = keyof typeof REFUSALS;

export const REFUSAL_CODES = Object.keys(REFUSALS);

/** The code of an error of Node's or OpenSSL's, such as ECONNRESET. */
export type SystemCode = Uppercase<string>;

export type DetailOf<Code extends RefusalCode = RefusalCode> = Code extends unknown
  ? keyof (typeof REFUSALS)[Code]["details"] | (Code extends "upstream_error" ? SystemCode : never)
  : never;

/** A tunnel or a WebSocket that is ended by a refusal without a detail has the refusal's code there. */
export type RecordDetail = DetailOf | RefusalCode | keyof typeof NOTES;

/** Where the package's manual explains a code. */
export const helpFor = (code: RefusalCode): string => `docs/reference/refusals.md#${code}`;
