// The API as the Kubernetes API server passes it on. The caller's credential stays there, and only their name arrives.
// A Service proxy would name nobody, and anyone who can read a webhook's configuration could forge its reviews.
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { AGGREGATED, AGGREGATED_PATH } from "../../lib/kube/api-service.ts";
import type { Authenticate } from "./caller.ts";
import { type FrontProxy, userOf } from "./front-proxy.ts";
import { vouched } from "./vouched.ts";

const PROXY = /^\/namespaces\/[^/]+\/gates\/tidegate\/proxy$/;

/** Clients complain of an empty list. With no verbs, neither they nor the controllers try to list or delete these. */
const DISCOVERY = {
  kind: "APIResourceList",
  apiVersion: "v1",
  groupVersion: `${AGGREGATED.group}/${AGGREGATED.version}`,
  resources: ["gates", "gates/proxy"].map((name) => ({
    name,
    singularName: "",
    namespaced: true,
    kind: "Gate",
    verbs: [],
  })),
};

export interface AggregatedOptions {
  api: RequestListener;
  /** Takes a user as JSON. */
  authenticate: Authenticate;
}

export type Aggregated = (request: IncomingMessage, response: ServerResponse, proxy?: FrontProxy) => void;

export function aggregated({ api, authenticate }: AggregatedOptions): Aggregated {
  return (request, response, proxy) => {
    const answer = (status: number, body: object): void =>
      void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    const user = proxy && userOf(request, proxy);
    if (!user)
      return answer(401, { error: "unauthenticated", message: "Only the Kubernetes API server may call this." });
    const { pathname, searchParams } = new URL(request.url ?? "", "https://tidegate");
    const rest = pathname.startsWith(AGGREGATED_PATH) ? pathname.slice(AGGREGATED_PATH.length) : "?";
    if (rest === "") return answer(200, DISCOVERY);
    const path = searchParams.get("path") ?? "";
    if (!PROXY.test(rest) || !/^\/v1\/[!-~]*$/.test(path))
      return answer(404, { error: "not_found", message: "Call gates/tidegate/proxy with a path under /v1/." });

    const named = JSON.stringify(user);
    vouched.set(request, { key: `vouched ${named}`, caller: () => authenticate(named) });
    delete request.headers.authorization;
    request.url = path;
    api(request, response);
  };
}
