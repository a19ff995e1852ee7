image:
  # Required. Build the image from the Dockerfile, and push it where your nodes can pull it.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # If set, such as sha256:…, it is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

sandboxes:
  # How namespaces and sandboxes are recognized. A selector is KEY=VALUE, or several with commas between them.
  namespaceSelector: tidegate.dev/enabled=true
  podSelector: tidegate.dev/sandbox=true
  userAnnotation: tidegate.dev/user
  sandboxIdAnnotation: tidegate.dev/sandbox-id
  # firewall, or restricted, which leaves the enforcing to NetworkPolicies. A namespace's label tidegate.dev/mode wins.
  mode: firewall
  # Ports that the sidecar carries besides 80 and 443, for clients that ignore the proxy variables.
  ports: []
  # The trust bundle is also mounted over these files.
  trustPaths:
    - /etc/ssl/certs/ca-certificates.crt
    - /etc/pki/tls/certs/ca-bundle.crt
    - /etc/ssl/cert.pem
    - /etc/ssl/ca-bundle.pem
  # Sandboxes pull Tidegate's image too. These Secrets must exist in each of their namespaces.
  imagePullSecrets: []
  initResources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}
  sidecarResources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 64Mi}

postgresql:
  # To use your own server, name a Secret in the release's namespace whose key holds its URL. Otherwise one is bundled.
  urlSecret: {name: "", key: url}
  # A new major version cannot read an older one's data.
  image: docker.io/library/postgres:17-bookworm
  # The image's postgres user.
  runAsUser: 999
  # The cluster's default class if empty. Neither can be changed by an upgrade.
  storage: {size: 8Gi, className: ""}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

nats:
  urlSecret: {name: "", key: url}
  image: docker.io/library/nats:2.11-alpine
  runAsUser: 65532
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# PEM certificates to trust for your own PostgreSQL and NATS: --set-file connectionsCA=ca.pem
connectionsCA: ""

# PEM certificates to trust for origins, beside the public roots: --set-file upstreamCA=ca.pem
upstreamCA: ""

# An HTTP proxy through which both roles reach public hosts. If it intercepts TLS, give its CA as upstreamCA.
parentProxy:
  # http://HOST:PORT or https://HOST:PORT
  url: ""
  # For Basic authentication: a Secret in the release's namespace. Restart both roles when it changes.
  credentialsSecret: {name: "", usernameKey: username, passwordKey: password}
  # PEM certificates to trust for an https:// parent itself: --set-file parentProxy.ca=ca.pem
  ca: ""
  # Domains, HOST:PORT, addresses and CIDRs that are reached without it, as in NO_PROXY. List your internal domains.
  direct: []
  # Set this only if the parent refuses internal addresses itself. It may then resolve any name that a sandbox chooses.
  guarded: false

# Ranges that sandboxes must not reach although their addresses are global. Private addresses and the cluster's own
# are refused without being listed. IPv6 origins are refused until an IPv6 range is listed here.
internalCidrs: []

# An EgressPolicy of the lowest priority that allows each namespace's apps and the registries below, and asks a person
# about any other public host. Without it, only your own policies allow anything.
defaultEgressPolicy: true

# The URLs under which the preset `packages` allows installs. List the hosts that a registry keeps its files on too.
packageRegistries: []

# Let the operator upgrade its CRDs, which Helm installs and then never touches.
upgradeCRDs: true

# Providers, such as github, whose managed app is created once, disabled, in each enabled namespace.
seedApps: []

ca:
  # A CA of your own: a Secret in the release's namespace, as cert-manager writes it.
  secretName: ""
  # For the CA that the operator creates: ecdsa-p256 if empty, or rsa-4096.
  keyType: ""

audit:
  retentionDays: 30

api:
  # Serve it through the Kubernetes API server too, for kubectl tidegate.
  aggregated: true
  # A kubernetes.io/tls Secret in the release's namespace. If empty, the certificate comes from Tidegate's CA.
  tlsSecret: ""
  # More names for the certificate from Tidegate's CA, beside the Service's and localhost.
  hosts: []
  # NetworkPolicy peers that may reach the API beside the pods that are not sandboxes, such as a load balancer's ipBlock.
  allowFrom: []

console:
  # Where people open the console, such as https://tidegate.example.com. Your ingress leads it to the Service tidegate-api.
  url: ""
  # Sign-in with OpenID Connect. An empty value leaves the operator's default.
  oidc:
    issuer: ""
    clientId: ""
    # A Secret in the release's namespace.
    clientSecret: {name: "", key: client-secret}
    scopes: ""
    userClaim: ""
    groupsClaim: ""
    rbacPrefix: ""

# For every Service but the webhook's. Sandboxes use the first family.
service:
  ipFamilyPolicy: PreferDualStack
  ipFamilies: []

# Labels the tokens in /metrics with their namespace, user and sandbox. Any pod that is no sandbox can read them there.
metricsByTenant: false

serviceMonitor:
  enabled: false
  labels: {}

prometheusRule:
  enabled: false
  labels: {}
  # The names of alerts to leave out.
  without: []

# The data plane's traces, by OTLP. Any other OTEL_* variable goes in extraEnv.
tracing:
  # Such as http://otel-collector.monitoring.svc:4318. Nothing is traced if it is empty.
  endpoint: ""
  # http/protobuf, http/json or grpc.
  protocol: http/protobuf
  # The share of requests that is traced.
  sampleRatio: 1
  # A Secret in the release's namespace, whose key holds NAME=VALUE,NAME=VALUE.
  headersSecret: {name: "", key: headers}

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

operator:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 256Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

dataplane:
  replicas: 2
  # With autoscaling, replicas is the minimum.
  autoscaling: {enabled: false, maxReplicas: 10, cpuUtilization: 70}
  # How long parked requests and streams may take once a replica is told to stop. Keep it above the longest
  # approvals.timeoutSeconds of your EgressPolicies, which is 180 by default.
  drainSeconds: 190
  # The shares of connections and buffers follow the memory limit. Two workers for large bodies need room beside them.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# For both roles.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
