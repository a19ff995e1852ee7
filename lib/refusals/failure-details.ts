// The details of refusals that a missing credential, a limit or a failure causes.
import type { Explained } from "./explained.ts";

export const CREDENTIAL_ERROR = {
  not_connected: [
    "The sandbox's user has not connected the app or MCP server.",
    "Connect it in the [console](../guides/console.md).",
  ],
  disconnected: ["The user's credential has been removed or revoked.", "Connect it again."],
  insufficient_scope: [
    "The MCP server wants an OAuth scope that the user's connection lacks.",
    "Connect it again with the scope that the message names.",
  ],
  token_unavailable: [
    "The gate could not refresh or mint a token.",
    "Retry. If it goes on, check the provider and the client's Secret.",
  ],
  unreadable: ["The user's stored credential does not decrypt.", "Restore the encryption key, or connect again."],
  target_secret: [
    "The Secret of the app or MCP server is missing or unusable.",
    "Correct what its status or `tidegate check` reports.",
  ],
  rule_secret: [
    "The Secret of the EgressPolicy's rule is missing or unusable.",
    "Correct what the EgressPolicy's status reports.",
  ],
  entry_value: ["An [inject entry](../guides/inject.md)'s value is not legal in a header.", "Correct the value."],
  entry_body: ["The body would be too large with its placeholders filled.", "Send fewer placeholders."],
  not_mcp_url: [
    "The host has an MCP server, but not at this path.",
    "Use the server's exact URL. The client needs no sign-in.",
  ],
} satisfies Explained;

export const RATE_LIMITED = {
  rule: [
    "A rule's [`rateLimit`](../guides/budgets.md) is used up, or the request alone is over it.",
    "Wait as `Retry-After` says, or raise the limit.",
  ],
  counts: ["The namespace's rate limits have too many counts in use.", "Retry in a minute."],
  pending_approvals: ["The sandbox has too many pending approvals.", "Decide some."],
  parked_requests: ["Too many requests wait for approval.", "Decide some."],
  connections: [
    "Too many connections to the proxy and to SOCKS5 are open. The connection closes.",
    "Reuse or close connections.",
  ],
  descriptors: [
    "Too many sockets are open, counting those to origins and for DNS.",
    "Reuse or close connections, or raise the gate's `ulimit -Hn`.",
  ],
  requests: ["Too many requests and WebSockets are in progress.", "Do less at a time."],
  streams: ["Too many HTTP/2 streams are open. The client gets REFUSED_STREAM.", "Do less at a time."],
  buffered_bytes: [
    "Too many [bytes wait in the gate](limits.md#bytes-in-memory). A request that was sent already gets 502 or a cut body.",
    "Read responses as they come, and send fewer large requests at a time.",
  ],
  lookups: ["Too many DNS look-ups are in progress.", "Contact fewer new hosts at a time."],
  worker_jobs: ["Too many [large messages](limits.md#large-messages) wait to be read.", "Send fewer at a time."],
  leaves: [
    "The sandbox has needed certificates for too many new hosts. The tunnel closes during the handshake.",
    "Wait a minute.",
  ],
  start_connections: ["Too many connections to the start gate are open.", "Nothing: `tidegate init` tries again."],
  refused_connections: [
    "Too many connections wait to be told of a limit. Further ones close unanswered.",
    "Stop the client that keeps connecting.",
  ],
  unidentified_connections: [
    "Too many connections come from addresses that are no sandbox's. Further ones close unanswered.",
    "Find them by `source` in the log.",
  ],
} satisfies Explained;

export const UPSTREAM_ERROR = {
  dns: ["The name does not resolve. Nothing was sent.", "Check its spelling, and the gate's DNS."],
  failed: ["The connection failed, and the system gave no code.", "The message says whether the request was sent."],
  not_processed: [
    "The origin kept turning the request away, and did not carry it out.",
    "It is safe to send it again.",
  ],
  unreadable_response: [
    "The origin answered, but the gate could not [search the answer for secrets](relay.md#scrubbing) or read it.",
    "The request was carried out. If it is safe to repeat, ask for no compression and no range.",
  ],
  parent_unreachable: [
    "The [parent proxy](../guides/parent-proxy.md) cannot be reached.",
    "Check its URL, and that it is up.",
  ],
  parent_untrusted: ["The parent proxy's certificate cannot be verified.", "Give its CA with `--parent-proxy-ca`."],
  parent_login: ["The parent proxy answered 407.", "Correct the gate's login there."],
  parent_failed: ["The parent proxy could not resolve or reach the host.", "Check the name, and retry."],
  policy_changed: [
    "The request was under way when the policy stopped allowing it.",
    "Check whether it was carried out.",
  ],
  stopped: ["The request was under way when a person stopped the sandbox.", "Check whether it was carried out."],
  history: [
    "The request was under way when something else that the sandbox did forbade it.",
    "Check whether it was carried out.",
  ],
  history_unknown: [
    "The request was under way when the sandbox's history could no longer be read.",
    "Check whether it was carried out.",
  ],
} satisfies Explained;

export const INTERNAL = {
  not_configured: ["The replica has not loaded its configuration yet.", "Retry. If it goes on, check the operator."],
  database_down: [
    "An approval or a budget needs the database, which does not answer.",
    "Restore the database, and retry.",
  ],
  disk_full: ["The disk of the state folder is full.", "Free some room, and retry."],
  history_unknown: [
    "The verdict depends on the sandbox's history, which cannot be read: the database is down, the disk full, or too many counts in use.",
    "Mend what the message names, and retry.",
  ],
  history_not_recorded: [
    "The action must go into the sandbox's history first, and cannot, for one of the same causes.",
    "Mend what the message names, and retry.",
  ],
} satisfies Explained;

/** The details of records that are no refusals. */
export const NOTES = {
  client_left: [
    "The client hung up before the whole response had come.",
    "If that was not meant, raise the client's timeout.",
  ],
  response_cut: [
    "The response broke off, at the origin or because the gate could not pass the rest on.",
    "Ask again, without compression.",
  ],
  tool_changed: [
    "The call asks because the [MCP tool](../guides/mcp.md)'s definition has changed.",
    "Read the difference on the card, and accept or reject it.",
  ],
  tool_added: [
    "The call asks because the tool is new, and only a wildcard allows it.",
    "Accept the tool, or name it in a rule.",
  ],
  tool_unlisted: [
    "The call asks because the server has not listed the tool, and only a wildcard allows it.",
    "Have the client list the tools first, or name it in a rule.",
  ],
  tool_unknown: [
    "The call asks because the server has too many tools for the gate to remember this one.",
    "Have the server list fewer tools.",
  ],
  queue_full: [
    "Audit records were dropped, because too many waited for the database.",
    "Check the database. The log still has them.",
  ],
  too_many_refusals: [
    "Audit records were dropped, because the sandbox was refused too often.",
    "Read them in the log.",
  ],
  label: ["A stop was made or lifted by a label.", "See [stops](../guides/stop.md)."],
} satisfies Explained;
