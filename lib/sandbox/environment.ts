import { PLACEHOLDER } from "../../crds/names.ts";
import { selectEgress } from "../policy/match/egress.ts";
import type { ClusterConfig, EgressConfig, NamespaceConfig, TargetConfig } from "../policy/model/config.ts";
import { selects } from "../policy/model/selector.ts";
import type { Sandbox } from "./sandbox.ts";

export interface EnvironmentInput {
  proxyUrl: string;
  /** Tidegate's CA alone, for runtimes that add it to their own roots. */
  caFile: string;
  /** The public roots and Tidegate's CA, for runtimes that replace theirs. */
  bundleFile: string;
  /** The bundle as PKCS#12. Without it, Java is told nothing. */
  trustStoreFile?: string;
  sandbox: Pick<Sandbox, "labels">;
  namespace: NamespaceConfig;
  cluster: ClusterConfig;
}

const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const BUNDLE_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "REQUESTS_CA_BUNDLE",
  "PIP_CERT",
  "HTTPLIB2_CA_CERTS",
  "AWS_CA_BUNDLE",
  "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
  "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
  "CARGO_HTTP_CAINFO",
  "DENO_CERT",
  "NIX_SSL_CERT_FILE",
  // With a cafile in an .npmrc, npm ignores NODE_EXTRA_CA_CERTS.
  "npm_config_cafile",
];
const LOOPBACK = "localhost,127.0.0.1,::1";

const allOf = (names: string[], value: string): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, value]));

/** Java reads neither the proxy variables nor PEM. By default it exempts loopback from the proxy. */
function javaOptions(proxyUrl: string, trustStoreFile: string | undefined): string {
  const { hostname, port } = new URL(proxyUrl);
  const proxy = ["http", "https"].flatMap((scheme) => [
    `${scheme}.proxyHost=${hostname}`,
    `${scheme}.proxyPort=${port}`,
  ]);
  const trust = trustStoreFile
    ? [`javax.net.ssl.trustStore=${trustStoreFile}`, "javax.net.ssl.trustStoreType=PKCS12"]
    : [];
  return [...proxy, ...trust]
    .map((property) => (/[\s']/.test(property) ? `"-D${property}"` : `-D${property}`))
    .join(" ");
}

export type Placeholding = Pick<TargetConfig, "env" | "placeholder" | "podSelector">;

/** The variables that stand for credentials in a sandbox with these labels. */
export function placeholdersFor(
  labels: Sandbox["labels"],
  targets: Placeholding[],
  egress: EgressConfig | undefined,
): Record<string, string> {
  const ofRules = egress?.allow.flatMap(({ secret }) => secret?.env ?? []) ?? [];
  const ofTargets = targets
    .filter(({ podSelector }) => selects(podSelector, labels))
    .map(({ env, placeholder = PLACEHOLDER }) => allOf(env, placeholder));
  return Object.assign({}, ...ofTargets, allOf(ofRules, PLACEHOLDER));
}

/** The variables that send a sandbox's clients through the gate, and the placeholders that stand for credentials. */
export function sandboxEnvironment(input: EnvironmentInput): Record<string, string> {
  const { namespace, cluster, sandbox } = input;
  const egress = selectEgress(cluster, namespace.labels, sandbox.labels);
  const trusts = egress?.trustCA !== false;
  const trust = { ...allOf(BUNDLE_VARIABLES, input.bundleFile), NODE_EXTRA_CA_CERTS: input.caFile };
  return {
    ...placeholdersFor(sandbox.labels, namespace.targets, egress),
    ...allOf(PROXY_VARIABLES, input.proxyUrl),
    ...allOf(["NO_PROXY", "no_proxy"], LOOPBACK),
    NODE_USE_ENV_PROXY: "1",
    // Otherwise git sends the proxy URL's user name, which is the session tag, only after a 407.
    GIT_HTTP_PROXY_AUTHMETHOD: "basic",
    ...(trusts && trust),
    ...(input.trustStoreFile && {
      JAVA_TOOL_OPTIONS: javaOptions(input.proxyUrl, trusts ? input.trustStoreFile : undefined),
    }),
  };
}
