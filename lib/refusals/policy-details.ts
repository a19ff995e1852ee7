// The details of refusals that a policy, a person or the sandbox's identity decides.
import type { Explained } from "./explained.ts";

export const UNIDENTIFIED = {
  unknown_address: [
    "The source address is not that of a running sandbox.",
    "Check the sandbox label, and that nothing rewrites addresses on the way to the gate.",
  ],
  address_contested: ["Two sandboxes claim the address.", "Delete the one that has ended."],
  namespace_not_enabled: ["The sandbox's namespace is not enabled.", "[Enable it](../guides/sandboxes.md)."],
} satisfies Explained;

export const HISTORY = {
  history: [
    "A rule forbids this because of what the sandbox [has done before](../guides/history.md).",
    "The message names that. Do the two things in separate sandboxes.",
  ],
} satisfies Explained;

export const DESTINATION_BLOCKED = {
  no_egress_policy: ["No EgressPolicy selects the sandbox.", "Add one, or correct its selectors."],
  egress_policy_invalid: [
    "The sandbox's EgressPolicy is invalid, so it allows nothing.",
    "Correct what its status or `tidegate check` reports.",
  ],
  host_denied: [
    "The host is under `deny`, or is one of Tidegate's own.",
    "Remove it from `deny`, which beats every `allow`.",
  ],
  host_not_allowed: ["No `allow` rule has the host.", "Add a rule."],
  port_not_allowed: ["The rules with the most specific host do not have the port.", "Add it to their `ports`."],
  method_not_allowed: ["Those rules do not have the method.", "Add it to their `methods`."],
  preset_not_covering: [
    "Only a preset has the host, and it does not cover this request, such as publishing a package.",
    "Add a rule or an app for the host.",
  ],
  tunnel_not_allowed: [
    "The rules limit the methods, and a tunnel that is not intercepted would hide them.",
    "Set `intercept: Always`, or drop `methods`.",
  ],
  cannot_intercept: [
    "Requests to the host must be judged, and the gate may not intercept it.",
    "Remove `intercept: Never` or `trustCA: false`.",
  ],
  not_tls_or_http: [
    "The tunnel carries neither TLS nor HTTP, as with SSH.",
    "Add a rule with `tcp: true`, unless a floor covers the host.",
  ],
  socks_not_allowed: ["The EgressPolicy does not allow SOCKS5.", "Set `socks5: true`, or use the HTTP proxy."],
  socks_intercepted: ["The host must be intercepted, which SOCKS5 does not do.", "Use the HTTP proxy."],
  sni_mismatch: [
    "The TLS handshake does not name the tunnel's host.",
    "Connect by name, and use `socks5h://` with SOCKS5.",
  ],
  host_mismatch: [
    "A request names another host than its tunnel. Over HTTP/2 the status is 421.",
    "Open a connection for each host.",
  ],
  internal_address: [
    "The host has an [internal address](../guides/egress.md#the-address-guard).",
    "List it under `internal`.",
  ],
  own_address: ["The address is that of the gate or of its parent proxy.", "No rule opens it. Check the URL."],
  ipv6_not_configured: [
    "The host has only IPv6 addresses, and the gate knows no internal IPv6 range.",
    "Name yours with `--internal-cidr`.",
  ],
  unchecked_name: [
    "Only the [parent proxy](../guides/parent-proxy.md#internal-addresses) resolves the name, so the gate cannot tell that it is public.",
    "Use HTTPS that the gate may intercept, or list the exact host.",
  ],
  parent_denied: [
    "The parent proxy refused the host or port. Many allow tunnels only to 443, which also stops `ws://`.",
    "Allow it there, or list it under `direct`.",
  ],
  policy_changed: ["The policy changed while the tunnel was opening.", "Connect again."],
  ...HISTORY,
} satisfies Explained;

export const POLICY_DENIED = {
  condition_failed: [
    "A rule's condition could not be evaluated, as when a field is missing.",
    "Correct the request, or guard the field with `has()`.",
  ],
  unreadable: [
    "The gate cannot tell what the request does, and it might be a denied action.",
    "Send each request by itself and in full, in its plain form.",
  ],
  uncountable: [
    "A [budget](../guides/budgets.md) cannot tell what the request costs.",
    "Correct the request, or the rule's `of`.",
  ],
  method_override: [
    "The body names another method in `_method`, and is too long or slow to judge.",
    "Send it with its real method.",
  ],
  user_not_listed: ["The sandbox's user may not use this app or MCP server.", "Add the user to its `users`."],
  target_closed: [
    "The app, MCP server or floor is closed, as when one of its policies is invalid.",
    "Correct what its status or `tidegate check` reports.",
  ],
  namespace_closed: [
    "The whole namespace is closed, as when its configuration is [too large](limits.md#configuration).",
    "Correct what the message names.",
  ],
  url_conflict: ["The request could be for either of two targets.", "Send a plain path, or part the targets' URLs."],
  not_mcp: ["The request is at an MCP server's URL, and is no MCP request.", "Use an MCP client."],
  unjudged_socket: [
    "A WebSocket could evade a rule or carry a credential, and the gate cannot read it at this path.",
    "Give the app a [`websocket` match](../guides/websockets.md) there.",
  ],
  altered: [
    "A tenant's credential, inject entry or lookup would change the request so that a [floor](../guides/platform.md)'s verdict might not hold.",
    "Put the value in a place that the floor does not judge.",
  ],
  stray_lookup: ["A lookup's path is outside the URLs of its app.", "Correct the lookup, or the app's `urls`."],
  policy_changed: [
    "The policy changed while the request or socket was open, and the gate cannot tell whether it still passes.",
    "Send it again.",
  ],
  ...HISTORY,
} satisfies Explained;

export const NO_SESSION = {
  no_session_tag: [
    "The request names no session.",
    "Send the tag in `X-Tidegate-Session`, or as the proxy URL's user name.",
  ],
} satisfies Explained;

export const USER_REJECTED = {
  host: ["A person has refused the host for this session.", "Revoke that grant to be asked again."],
  host_read_only: ["A person has allowed only reading from the host.", "Revoke that grant to be asked again."],
} satisfies Explained;

export const APPROVAL_EXPIRED = {
  subject_changed: [
    "The request was approved, but what it acts on has changed since.",
    "Retry, and a person is asked about it as it is now.",
  ],
  subject_unknown: [
    "The request was approved, but the gate could not check that what it acts on is unchanged.",
    "Retry.",
  ],
} satisfies Explained;
