import type { CreatedRefs } from "../assess/created-refs.ts";
import { git } from "./git/git.ts";
import { type McpServices, mcp } from "./mcp/mcp.ts";
import type { WireProtocol } from "./protocol.ts";
import { websocket } from "./websocket/websocket.ts";

/** REST and GraphQL are plain HTTP on the wire. */
export const wireProtocols = (services: McpServices, created: CreatedRefs): WireProtocol[] => [
  websocket(services.workers),
  mcp(services),
  git(created),
];
