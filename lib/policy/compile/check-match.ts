import { distance } from "fastest-levenshtein";
import type { Match } from "../../../crds/external-app.ts";
import { canonicalPattern } from "../../destination/host.ts";
import { parseCondition } from "../cel/condition.ts";
import { parseRoute } from "../match/route.ts";
import { formatUrl, overlaps } from "../match/url-pattern.ts";
import type { UrlPattern } from "../model/config.ts";
import { suggestion } from "../model/nearest.ts";
import { checkRefusal } from "../protocols/websocket/refusal.ts";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/** Says what is wrong with a match that no request under the app's URLs could have. */
export function checkMatch(
  { path, host, methods, graphql, git, websocket, when, sideEffect }: Match,
  urls: UrlPattern[],
): { field: keyof Match; message: string } | undefined {
  const route = parseRoute(path);
  if (typeof route === "string") return { field: "path", message: route };
  const condition = when === undefined ? undefined : parseCondition(when);
  if (typeof condition === "string") return { field: "when", message: condition };
  if (condition?.did.length)
    return {
      field: "when",
      message: "what a request is does not depend on earlier ones; write did in a policy's rule",
    };
  if (graphql && !/^[A-Za-z_]\w*$/.test(graphql.field)) {
    return { field: "graphql", message: "field is the name of one field; write a match for each" };
  }
  const fault = websocket?.refusal === undefined ? undefined : checkRefusal(websocket.refusal);
  if (fault) return { field: "websocket", message: fault };
  // Other methods exist, but one that is a letter away from a common one leaves that one unmatched.
  for (const method of methods?.filter((any) => !METHODS.includes(any)) ?? []) {
    const meant = METHODS.find((common) => distance(method, common) === 1);
    if (meant) return { field: "methods", message: `no request has the method ${method}; did you mean ${meant}?` };
  }
  if (sideEffect && (git || websocket || (graphql && !/^(query|mutation)$/.test(graphql.operation)))) {
    return { field: "sideEffect", message: "only a plain request, a query or a mutation has a side effect; remove it" };
  }
  if (git && methods) return { field: "methods", message: "git decides the methods; remove them" };
  if (git && /(\.git|\/|\/info\/refs|\/git-(upload|receive)-pack)$/.test(path)) {
    return { field: "path", message: "with git, the path is the repository's, without .git, such as /{owner}/{repo}" };
  }
  const onHost = host === undefined ? urls : urls.filter((url) => url.host === canonicalPattern(host));
  if (host !== undefined && urls.length > 0 && onHost.length === 0) {
    const hosts = urls.map((url) => url.host);
    return { field: "host", message: `none of the app's URLs has the host "${host}"${suggestion(host, hosts)}` };
  }
  // git's requests lie below the repository's path.
  const reached = (url: UrlPattern): boolean =>
    git
      ? overlaps({ ...route, rest: "service" }, { ...url, path: url.path.replace(/\.git(?=\/|$)/, "") })
      : overlaps(route, url);
  if (!onHost[0] || onHost.some(reached)) return undefined;
  const message = `no request under ${formatUrl(onHost[0])} has this path; write the whole path, or add a URL`;
  return { field: "path", message };
}
