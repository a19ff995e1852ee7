// The details of refusals that the request itself is to blame for.
import type { Explained } from "./explained.ts";

export const BAD_REQUEST = {
  not_http: [
    "The first line is not HTTP/1.1.",
    "Give the client a proxy URL that starts with `http://`, also for HTTPS.",
  ],
  not_proxied: ["The request was sent to the gate as if to an origin.", "Set the gate as the client's proxy."],
  tls_handshake: [
    "The client ended the TLS handshake, most often because it does not trust the gate's CA.",
    "See [a certificate error](../guides/troubleshooting.md#a-certificate-error).",
  ],
  bad_socks: ["The SOCKS listener got something other than a SOCKS5 CONNECT.", "Use `socks5h://`, and only for TCP."],
  bad_method: ["The method cannot be used here, as a CONNECT inside a tunnel.", "Give the client only one proxy."],
  bad_host: ["The host or port is missing, repeated or not valid, or the URL has a user name.", "Send one valid host."],
  bad_target: ["The target is no path or HTTP URL, or has a character such as a space.", "Percent-encode the URL."],
  bad_header: ["A header is folded, has a space before its colon or holds a control character.", "Correct the header."],
  bad_framing: [
    "Two parsers could disagree on where the body ends.",
    "Send one `Content-Length` without a leading zero, or plain chunks.",
  ],
  headers_too_large: [
    "The head or the trailers are over their [limit](limits.md#connections).",
    "Send fewer or shorter headers.",
  ],
  headers_too_slow: ["The head did not arrive in time.", "Send it without pauses."],
  body_time: [
    "A body or WebSocket message that the gate must read did not arrive in time. A request gets 408.",
    "Send it without pauses.",
  ],
  bad_encoding: [
    "The body's coding is unknown or broken, or it expands too far.",
    "Use gzip, deflate, br or zstd, or no compression.",
  ],
  unreadable_body: ["The body cannot be searched for a credential.", "Send strict JSON or a plain form, in UTF-8."],
  ambiguous_path: ["An origin could read the path in too many ways.", "Leave out dot segments and needless escapes."],
  method_overrides: ["The request names too many methods in its overrides.", "Send it with its real method."],
  too_costly: [
    "Judging the request, or listing the sandbox's rights, takes [too many steps](limits.md#large-messages).",
    "Send less at a time, or simplify the conditions.",
  ],
  cannot_pin: [
    "The gate cannot tie the request to what a [lookup](../guides/lookups.md) has found.",
    "Correct what the message names.",
  ],
  graphql_limit: ["The GraphQL request is over a [limit](limits.md#requests).", "Split it."],
  bad_push: ["The commands of a git push are malformed or too long.", "Push fewer refs at a time."],
  not_json_rpc: [
    "The body for an MCP server is not JSON-RPC that the gate can read.",
    "Correct what the message names.",
  ],
  header_mismatch: [
    "An MCP request's headers disagree with its body.",
    "Have the client list the tools again, or update it.",
  ],
  stream_gone: ["The MCP server of an HTTP+SSE stream has been removed.", "Restore the MCPServer, and connect again."],
  bad_frame: ["A WebSocket frame breaks RFC 6455. The socket closes with 1002.", "Correct the client."],
  aws_unsigned: ["A request to AWS has no signature to take the region and service from.", "Sign it with any key."],
  aws_query: ["A query for AWS has too many parameters.", "Send fewer."],
  aws_payload: [
    "The gate cannot sign an event stream or a SigV4a payload.",
    "Use SigV4, and an operation that streams no events.",
  ],
  aws_chunk: [
    "An upload to AWS is not a series of signed chunks within the [limit](limits.md#requests).",
    "Send smaller chunks.",
  ],
  cancelled: [
    "The client withdrew the request before it was sent.",
    "If it was waiting for approval, raise the client's timeout.",
  ],
  self_method: ["`tidegate.internal` can only be read.", "Use GET."],
  self_path: ["`tidegate.internal` has no such page. The status is 404.", "Start at `/`."],
} satisfies Explained;

/** Each is the place where the credential was found. */
export const FOREIGN_CREDENTIAL = {
  header: ["It is in a header.", "Leave the header out, or send the placeholder."],
  query: ["It is in a query parameter.", "Leave the parameter out, or send the placeholder."],
  path: ["It is in the path.", "Send the placeholder in its place."],
  json: ["It is in a member of a JSON body.", "Leave the member out, or send the placeholder."],
  form: ["It is in a form field.", "The same. If the body is a file and no form, give it its own `Content-Type`."],
  batch: ["It is in a header of a request inside a batch.", "Leave that header out."],
  subprotocol: ["It is in a WebSocket subprotocol.", "Send the placeholder in its place."],
} satisfies Explained;

export const BODY_TOO_LARGE = {
  message_size: ["A WebSocket message is over the limit. The socket closes.", "Send smaller messages."],
  worker_failed: ["Reading the request took a worker too much time or memory.", "Send less at a time."],
} satisfies Explained;

export const PROXY_AUTHENTICATION = {
  no_password: [
    "The client sent no password. Some, such as git, try that first and then send it.",
    "If the client gives up, pass it the user and password from `HTTPS_PROXY`.",
  ],
  wrong_password: ["The password is not this gate's.", "Take the proxy URL from the gate that is running now."],
} satisfies Explained;
