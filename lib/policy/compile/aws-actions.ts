// An app that signs for AWS has no catalog, but the requests that return a credential are named all the same.
import type { Action, Match } from "../../../crds/external-app.ts";
import type { UrlPattern } from "../model/config.ts";

/** A query API names its operation in a parameter, at any path. A request that does it in another way might be any. */
function named(pattern: string): Match[] {
  const inEither = (test: (place: string) => string): string => ["query", "body"].map(test).join(" || ");
  const when = [
    `!(${inEither((place) => `has(${place}.Action)`)})`,
    inEither((place) => `has(${place}.Operation)`),
    inEither((place) => `has(${place}.Action) && ${place}.Action.matches("(?i)${pattern}")`),
  ].join(" || ");
  return ["/", "/{rest...}"].map((path) => ({ path, when }));
}

const at = (...paths: string[]): Match[] => paths.map((path) => ({ path }));

/** By the service's label in a host name. */
const RETURNS_CREDENTIAL: Record<string, Match[]> = {
  sts: named("Assume|Get.*Token"),
  iam: named("Create(AccessKey|VirtualMFADevice)|(Create|Reset)ServiceSpecificCredential|(Create|Update)LoginProfile"),
  "eks-auth": at("/clusters/{cluster}/assume-role-for-pod-identity"),
  lakeformation: at("/AssumeDecoratedRoleWithSAML", "/GetTemporary{kind}Credentials"),
  "s3-control": at("/v20180820/accessgrantsinstance/dataaccess"),
  datazone: at("/v2/domains/{domain}/environments/{environment}/credentials"),
  deadline: at(
    "/{version}/farms/{farm}/{kind}/{id}/{use}-roles",
    "/{version}/farms/{farm}/fleets/{fleet}/workers/{worker}/{use}-roles",
  ),
};

/** The host is a global, regional, FIPS or VPC endpoint. In a bucket's host, the labels before s3 are its name. */
function serviceAt(host: string): string | undefined {
  if (!/\.(amazonaws\.com(\.cn)?|api\.aws|api\.amazonwebservices\.com\.cn)$/.test(host)) return undefined;
  const labels = host.split(".").map((label) => label.replace(/-fips$/, ""));
  return labels.findLast((label) => Object.hasOwn(RETURNS_CREDENTIAL, label) || /^s3(-|$)/.test(label));
}

export function awsActions(urls: UrlPattern[]): Action[] {
  const match = [...new Set(urls.map(({ host }) => host))].flatMap((host) =>
    (RETURNS_CREDENTIAL[serviceAt(host) ?? ""] ?? []).map((any) => ({ ...any, host })),
  );
  const description = "Get new keys, a session or a password";
  return match.length > 0 ? [{ id: "aws.tokens.create", description, default: "DENY", match }] : [];
}
