// Where the origin behind a host reads a credential, by all that the host's targets say of it.

import type { BodyPlace, CredentialPlaces, HandOut } from "../../../crds/common.ts";
import type { Endpoint } from "../../endpoint.ts";
import { DEFAULT_PORTS } from "../../http/request.ts";
import { memoize } from "../../memoize.ts";
import type { Fields } from "../model/credential-config.ts";
import { fieldsOf } from "../model/template.ts";
import { catalogOf } from "./catalog.ts";
import { isFor, placeholdersOf, standIn } from "./declared-places.ts";
import type { Claim, Claims, Target } from "./policy-set.ts";

export interface Places {
  targets: Target[];
  /** Matches the name of a header in any spelling. */
  header: RegExp;
  /** Each name is as `plainName` gives it. */
  query: Set<string>;
  form: Set<string>;
  json: Set<string>;
  /** In lower case. */
  subprotocols: string[];
  paths: string[];
  handOuts: HandOut[];
  /** What stands for a credential here. */
  placeholders: string[];
  /** Absent if no target's auth has a place in a path or a body. */
  declared?: Declared;
}

export interface Declared {
  paths: { template: string; parameters: Fields }[];
  body: BodyPlace[];
  /** Whether one of those is in a WebSocket's message. */
  inMessages: boolean;
}

/** These cost nothing to look for, so they count on every host. */
export const USUAL: CredentialPlaces = {
  headers: [
    ...["Authorization", "X-Authorization", "X-HTTP-Authorization", "Cookie"],
    ...["Api-Key", "X-Api-Key", "Api-Token", "X-Api-Token", "Access-Token", "X-Access-Token"],
    ...["Auth-Token", "X-Auth-Token", "X-Auth-Key", "Private-Token", "Job-Token", "Deploy-Token"],
    ...["X-Goog-Api-Key", "Ocp-Apim-Subscription-Key", "X-Vault-Token"],
  ],
  subprotocols: ["bearer", "token", "access_token", "authorization", "base64url.bearer.authorization.k8s.io"],
};
export const USUAL_PARAMETERS = ["access_token", "api_key", "private_token"];

/** A body's api_key is often data, such as the settings of an integration. */
export const CUSTOM: CredentialPlaces = { parameters: ["access_token"], json: ["access_token"] };
export const AWS: CredentialPlaces = { parameters: ["X-Amz-Credential", "AWSAccessKeyId"] };

/** Origins differ in what they make of case and punctuation: PHP reads a dot as _, and CGI a dash. */
export const plainName = (name: string): string =>
  (/[^ -~]/.test(name) ? name.normalize("NFKC") : name).toLowerCase().replace(/[^a-z0-9\u00a1-\uffff]/g, "");

/** A decoded name as it stands, and as frameworks read `[name]`, `name[]` and a name that a NUL ends. */
export function nameReadings(name: string): string[] {
  if (!/[[\]\0]/.test(name)) return [plainName(name)];
  const [whole = ""] = name.split("\0", 1);
  return [name, whole, /^[\s[\]]*([^[\]]*)/.exec(whole)?.[1] ?? ""].map(plainName);
}

function placesOf({ provider, credential, credentialPlaces = {} }: Target): CredentialPlaces[] {
  const { auth = {}, parameters = {} } = credential.personal ?? {};
  // A template without a secret, such as an API's version, is no credential.
  const secret = (templates: Record<string, string> = {}): string[] =>
    Object.entries(templates)
      .filter(([, template]) => fieldsOf(template).some((field) => !Object.hasOwn(parameters, field)))
      .map(([name]) => name);
  // Many frameworks merge the body's fields into the query's.
  const fields = [...secret(auth.query), ...(auth.body ?? []).map(({ field }) => field)];
  const headers = [auth, ...(auth.variants ?? [])].flatMap((any) => secret(any.headers));
  const prefix = auth.subprotocol?.replace(/[\W_]?\{.*/, "");
  const written = { headers, parameters: fields, json: fields, subprotocols: prefix ? [prefix] : [] };
  return [catalogOf(provider)?.credentialPlaces ?? (auth.aws ? AWS : CUSTOM), written, credentialPlaces];
}

function standInsOf(target: Target): string[] {
  const { auth = {}, parameters = {} } = target.credential.personal ?? {};
  return placeholdersOf(target).flatMap((placeholder) => [
    placeholder,
    `Bearer ${placeholder}`,
    ...(auth.body ?? []).map(({ value }) => standIn(value, parameters, placeholder)),
  ]);
}

function declaredBy(targets: Target[]): Declared | undefined {
  const declared: Declared = { paths: [], body: [], inMessages: false };
  for (const { credential, actions } of targets) {
    const { auth: { paths = [], body = [] } = {}, parameters = {} } = credential.personal ?? {};
    declared.paths.push(...paths.map((template) => ({ template, parameters })));
    declared.body.push(...body);
    declared.inMessages ||= body.some((place) =>
      actions.some((action) => isFor(place, action) && action.match.some(({ websocket }) => websocket)),
    );
  }
  return declared.paths.length + declared.body.length > 0 ? declared : undefined;
}

function merge(claims: Claim[]): Places {
  const targets = [...new Set(claims.map(({ target }) => target))];
  const all = [USUAL, ...targets.flatMap(placesOf)];
  const listed = (kind: Exclude<keyof CredentialPlaces, "handOuts">): string[] => [
    ...new Set(all.flatMap((places) => places[kind] ?? []).map((name) => name.toLowerCase())),
  ];
  const headers = listed("headers").map((name) => [...plainName(name)].join("[\\W_]*"));
  return {
    targets,
    header: new RegExp(`^(?:${headers.join("|")})$`, "i"),
    query: new Set([...USUAL_PARAMETERS, ...listed("parameters")].map(plainName)),
    form: new Set(listed("parameters").map(plainName)),
    json: new Set(listed("json").map(plainName)),
    subprotocols: listed("subprotocols"),
    paths: listed("paths"),
    handOuts: all.flatMap(({ handOuts }) => handOuts ?? []),
    placeholders: [...new Set(targets.flatMap(standInsOf))],
    declared: declaredBy(targets),
  };
}

const merged = memoize(merge);

/** Undefined for a host without a target. Plain HTTP to the host of an HTTPS app reaches the same vendor. */
export function placesAt(policySet: Claims, endpoint: Endpoint): Places | undefined {
  let claims = policySet.claims(endpoint);
  if (claims.length === 0 && endpoint.port === DEFAULT_PORTS.http)
    claims = policySet.claims({ host: endpoint.host, port: DEFAULT_PORTS.https });
  return claims.length > 0 ? merged(claims) : undefined;
}
