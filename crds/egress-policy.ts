import type { LabelSelector, Method, Name, Port, Resource, Template, VariableName } from "./common.ts";

/**
 * Says where the sandboxes that it selects may connect. A sandbox that no EgressPolicy selects is refused.
 * @clusterScoped
 * @shortName egp
 * @column Priority integer .spec.priority
 */
export type EgressPolicy = Resource<"EgressPolicy", EgressPolicySpec>;

/**
 * @rule has(self.namespaceSelector) || !(has(self.internal) || has(self.privateMCP) || (has(self.allow) && self.allow.exists(r, has(r.secret)))) :: write a namespaceSelector ({} for every namespace) when the policy has a secret, internal or privateMCP
 * @rule self.trustCA || !has(self.allow) || !self.allow.exists(r, r.intercept == 'Always' || has(r.secret)) :: with trustCA: false nothing may intercept; remove intercept: Always and secret
 */
export interface EgressPolicySpec {
  /** The namespaces whose sandboxes the policy selects; all if absent or empty. */
  namespaceSelector?: LabelSelector;
  /** The sandboxes that the policy selects; all if absent or empty. */
  podSelector?: LabelSelector;
  /**
   * One policy applies to a sandbox: the one with the highest priority, then the first by name.
   * @integer @minimum -2147483648 @maximum 2147483647 @default 0
   */
  priority: number;
  /** Hosts that are refused whatever else is listed: exact, *.suffix or *. @maxItems 4096 */
  deny?: Name[];
  /** What no preset covers, the rules with the most specific host decide. What is not listed is refused. @maxItems 1024 */
  allow?: AllowRule[];
  /** Hosts that may be reached although their addresses are internal. @maxItems 256 */
  internal?: InternalEntry[];
  /**
   * Hosts or CIDRs where an MCPServer may have a private address. {namespace} stands for the sandbox's namespace.
   * @maxItems 64
   */
  privateMCP?: Name[];
  /** Let the sandboxes use the SOCKS5 listener. @default false */
  socks5: boolean;
  /**
   * Whether the sandboxes trust Tidegate's CA. With false, nothing may be intercepted. Immutable.
   * @default true
   * @rule self == oldSelf :: trustCA is immutable, because running sandboxes keep their trust store; create a new EgressPolicy
   */
  trustCA: boolean;
  /** How requests wait for a person. @default {} */
  approvals: ApprovalSettings;
}

/**
 * @rule has(self.host) != has(self.preset) :: write a host or a preset, and not both
 * @rule !has(self.preset) || !(has(self.ports) || has(self.methods) || has(self.secret) || self.tcp || self.intercept != 'Inject' || self.policy != 'ALWAYS') :: a preset takes no other field than when; add a rule with a host for those
 * @rule !has(self.secret) || self.intercept != 'Never' :: a secret needs interception; remove intercept: Never
 * @rule !has(self.secret) || !has(self.host) || self.host != '*' :: a secret on host "*" would be sent to every host; name the host
 * @rule !self.tcp || has(self.ports) :: a tcp rule needs ports
 * @rule !self.tcp || !(has(self.methods) || has(self.secret) || self.intercept == 'Always') :: the gate cannot read a tcp tunnel; remove methods, secret and intercept: Always
 */
export interface AllowRule {
  /** An exact host, *.suffix or *. */
  host?: Name;
  /**
   * In place of a host. apps is the URLs of the namespace's apps and MCP servers, and reading from their providers'
   * download hosts. packages is reading from the package registries.
   */
  preset?: "apps" | "packages";
  /**
   * A CEL condition on what the sandbox has done, such as !did("gmail.*"). While it is false, the rule is left out.
   * @minLength 1 @maxLength 2048
   */
  when?: string;
  /** With ASK, a person decides once for each host and session. @default "ALWAYS" */
  policy: "ALWAYS" | "ASK";
  /** The ports that are allowed; all if absent. @minItems 1 @maxItems 64 */
  ports?: Port[];
  /** The methods that are allowed; all if absent. A rule with methods allows no spliced tunnel. @minItems 1 @maxItems 16 */
  methods?: Method[];
  /**
   * Inject intercepts TLS only where there is something to gate or inject. Always and Never do as they say.
   * @default "Inject"
   */
  intercept: "Inject" | "Always" | "Never";
  /** A credential of the platform's, added to every request over TLS. It implies interception. */
  secret?: RuleSecret;
  /** Also allow bytes that are neither TLS nor HTTP. @default false */
  tcp: boolean;
}

export interface RuleSecret {
  /** The header to set. */
  header: Name;
  /** The header's value, in which {value} stands for the secret. @default "{value}" */
  template: Template;
  /** A variable that is set to a placeholder in the sandbox. */
  env?: VariableName;
  /** Where the secret is. */
  secretKeyRef: SecretKeyRef;
}

export interface SecretKeyRef {
  /** A Secret in Tidegate's own namespace with the label tidegate.dev/credential: "true". */
  name: Name;
  /** The key in that Secret. */
  key: Name;
}

export interface InternalEntry {
  /** An exact host name or address. */
  host: Name;
  /** The port. */
  port: Port;
  /** Whether the service speaks TLS, so that inject entries never go to it over plain HTTP. True for ports 443 and 8443 if absent. */
  tls?: boolean;
}

export interface ApprovalSettings {
  /** How long a request waits for a decision. @integer @minimum 1 @maximum 3600 @default 180 */
  timeoutSeconds: number;
  /** Refuse an ASK that carries no session tag, instead of taking the pod as its session. @default false */
  requireSessionTag: boolean;
}
