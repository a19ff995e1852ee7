// The manifests that --with stands for.
import { Document, visit } from "yaml";
import type { CredentialSource } from "../../crds/catalog.ts";
import type { ExternalAppSpec } from "../../crds/external-app.ts";
import type { Rule } from "../../crds/gated-action-policy.ts";
import { API_VERSION } from "../../crds/names.ts";
import { DEFAULT_ALLOW } from "../manifests/compile.ts";
import type { Repository } from "./checkout.ts";
import type { Source } from "./credentials.ts";

export interface AppSource extends Source {
  /** If the credential is found here, this goes over the app's. */
  spec?: Partial<ExternalAppSpec>;
}

/** An app to turn on. What it leaves out comes from its provider's catalog. */
export interface WantedApp {
  /** Of the app and its Secret, and of its provider unless `spec` names another. */
  name: string;
  spec?: Partial<ExternalAppSpec>;
  credential?: AppSource[];
  /** These add to the catalog's. */
  elsewhere?: CredentialSource[];
  /** Left out if it has no credential. */
  optional?: boolean;
}

export const CHECKOUT = "$checkout";
/** A condition has 2,048 characters at most, and a repository's part of it 240. */
const REPOSITORIES_PER_RULE = 6;

export function rulesIn(repositories: Repository[], rules: Rule[]): Rule[] {
  const tests = repositories.map(
    ({ owner, repo }) => `params.owner == ${JSON.stringify(owner)} && params.repo == ${JSON.stringify(repo)}`,
  );
  const groups = Array.from({ length: Math.ceil(tests.length / REPOSITORIES_PER_RULE) }, (_, index) =>
    tests.slice(index * REPOSITORIES_PER_RULE, (index + 1) * REPOSITORIES_PER_RULE).join(" || "),
  );
  return rules.flatMap((rule) =>
    rule.when?.includes(CHECKOUT)
      ? groups.map((group) => ({ ...rule, when: rule.when?.replaceAll(CHECKOUT, () => `(${group})`) }))
      : rule,
  );
}

function manifest(kind: string, metadata: object, spec: object): string {
  const document = new Document({ apiVersion: API_VERSION, kind, metadata, spec }, { aliasDuplicateObjects: false });
  visit(document, {
    Collection(_, node, path) {
      const text = JSON.stringify(node);
      node.flow = path.length > 1 && text.length < 70 && text !== JSON.stringify(spec);
    },
  });
  // kubectl reads YAML 1.1, where more words need quotes.
  document.setSchema("1.1");
  return document.toString({ lineWidth: 0, flowCollectionPadding: false, directives: false });
}

export function appManifests(
  name: string,
  spec: Partial<ExternalAppSpec>,
  rules: Rule[],
  namespace?: string,
): string[] {
  const policy = `${name}-defaults`;
  const requiredPolicies = rules.length > 0 ? [policy] : undefined;
  const app = manifest("ExternalApp", { name, namespace }, { ...spec, requiredPolicies });
  const targetRef = { kind: "ExternalApp", name };
  return requiredPolicies
    ? [app, manifest("GatedActionPolicy", { name: policy, namespace }, { targetRef, rules })]
    : [app];
}

/** The default EgressPolicy, under which these hosts can also be read with no question. */
export function egressManifest(hosts: string[]): string {
  const note = "# On a cluster this holds for every sandbox, until you give it a namespaceSelector.\n";
  const rules = hosts.flatMap((host) => [
    { host, methods: ["GET", "HEAD"] },
    { host, policy: "ASK" },
  ]);
  return note + manifest("EgressPolicy", { name: "coding-agent" }, { allow: [...rules, ...DEFAULT_ALLOW] });
}
