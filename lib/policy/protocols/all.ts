import type { TargetRef } from "../../../crds/gated-action-policy.ts";
import { git } from "./git/classify.ts";
import { graphql } from "./graphql/classify.ts";
import { mcp } from "./mcp/classify.ts";
import type { Protocol } from "./protocol.ts";
import { rest } from "./rest/classify.ts";
import { websocket } from "./websocket/classify.ts";

const OF_APPS = [rest, git, graphql, websocket];

/** The most general comes first. All that match count, since one request can read as several. */
export const PROTOCOLS: Record<TargetRef["kind"], Protocol[]> = {
  ExternalApp: OF_APPS,
  ClusterExternalApp: OF_APPS,
  ClusterActionPolicy: OF_APPS,
  MCPServer: [mcp],
};
