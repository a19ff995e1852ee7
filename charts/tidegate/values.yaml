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
  # The annotations that hold a sandbox's user and its id.
  userAnnotation: tidegate.dev/user
  sandboxIdAnnotation: tidegate.dev/sandbox-id
  # firewall, or restricted, which leaves the enforcing to NetworkPolicies. A namespace's label tidegate.dev/mode wins.
  # firewall needs nftables with NAT, fib and connection tracking in the node's kernel, and with Cilium
  # socketLB.hostNamespaceOnly=true. In restricted mode a pod does not start if another NetworkPolicy allows it egress,
  # if it has a second interface, or if it has an IP family in which the webhook's Service has no address. On EKS with
  # the VPC CNI, restricted needs ENABLE_V4_EGRESS=false in an IPv6 cluster, and pods that a Job or other controller owns.
  mode: firewall
  # Ports that the sidecar carries besides 80 and 443, for clients that ignore the proxy variables. It carries TLS by
  # its SNI, and HTTP/1 by its Host. TLS without SNI, HTTP/2 without TLS, other TCP, UDP and QUIC are not carried.
  ports: []
  # The trust bundle is also mounted over these files. They are then read-only, so update-ca-certificates fails in a
  # sandbox. If your agents need that, take the path out; the CA variables remain.
  trustPaths:
    - /etc/ssl/certs/ca-certificates.crt
    - /etc/pki/tls/certs/ca-bundle.crt
    - /etc/ssl/cert.pem
    - /etc/ssl/ca-bundle.pem
  # Sandboxes pull Tidegate's image too. These Secrets must exist in each of their namespaces.
  imagePullSecrets: []
  # For the two added containers, which are then fitted to each pod. In a Guaranteed pod their requests equal their
  # limits, with 250m of CPU unless you set a limit. With pod-level resources they request nothing, and draw on the
  # pod's budget. They keep within a LimitRange. Add CPU limits if a ResourceQuota demands them.
  initResources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 128Mi}
  # The sidecar has 57 MiB resident when idle, and 61 MiB during 100 parallel downloads (VmHWM, Node 24 on x86-64). About
  # 39 MiB of that is Node's program, which the sandboxes of a node share. It counts towards a ResourceQuota.
  sidecarResources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 64Mi}

postgresql:
  # To use your own server, name a Secret in the release's namespace whose key holds its URL. Otherwise one is bundled,
  # with no replication or backup. Restart both roles when the Secret changes. Tidegate must be able to create tables, and
  # a pooler must keep sessions. sslmode, sslrootcert, sslcert, sslkey, sslpassword, sslcrl, ssl_min_protocol_version,
  # channel_binding=require, their PG… variables and the files in ~/.postgresql mean what they mean to psql, with three
  # differences: verify-full without sslrootcert uses Node's roots and connectionsCA, a file that the URL names must
  # exist, and a URL has one host. Mount files with extraVolumes; each new connection reads them again.
  urlSecret: {name: "", key: url}
  # The bundled server admits clients only over TLS, and the roles trust only its own certificate.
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
  # The same for NATS, with a URL such as tls://USER:PASSWORD@HOST:4222.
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
# They extend Node's roots, so origins are trusted under them too.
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
# are refused without being listed, as far as Nodes and ServiceCIDRs show them: list a global pod range that your
# network plugin keeps to itself. IPv6 origins are refused until an IPv6 range is listed here.
internalCidrs: []

# An EgressPolicy of the lowest priority that allows each namespace's apps and the registries below, and asks a person
# about any other public host. Without it, only your own policies allow anything.
defaultEgressPolicy: true

# The URLs under which the preset `packages` allows installs. List the hosts that a registry keeps its files on too.
packageRegistries: []

# Let the operator upgrade its CRDs, which Helm installs and then never touches. If this is false, run
# kubectl apply --server-side --force-conflicts -f charts/tidegate/crds before each upgrade.
upgradeCRDs: true

# Providers, such as github, whose managed app is created once, disabled, in each enabled namespace.
seedApps: []

ca:
  # A CA of your own: a Secret in the release's namespace, as cert-manager writes it. Its key is unencrypted PEM: RSA
  # of 2048 bits or more, or ECDSA P-256, P-384 or P-521. Each certificate up to a self-signed root must be valid now,
  # with critical basicConstraints (CA:TRUE and enough path length), keyCertSign, a subjectKeyIdentifier, and serverAuth
  # if it has an extendedKeyUsage. Name constraints are not checked; clients refuse the hosts outside them.
  secretName: ""
  # For the CA that the operator creates: ecdsa-p256 if empty, or rsa-4096.
  keyType: ""

audit:
  # How long audit rows and decided approvals are kept.
  retentionDays: 30

api:
  # Serve it through the Kubernetes API server too, for kubectl tidegate.
  aggregated: true
  # A kubernetes.io/tls Secret in the release's namespace. If empty, the certificate comes from Tidegate's CA.
  # A renewal needs no restart.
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
    # HTTPS, or HTTP on loopback. For a private CA, set NODE_EXTRA_CA_CERTS.
    issuer: ""
    clientId: ""
    # A Secret in the release's namespace; none for a public client. It is sent by each method that the provider lists,
    # until one is accepted: client_secret_post, client_secret_basic, client_secret_jwt.
    clientSecret: {name: "", key: client-secret}
    # openid email profile if empty. Add groups if your provider needs it.
    scopes: ""
    # email if empty. It must equal the sandboxes' user, also in case. An email counts only with email_verified: true.
    # Entra never sends that, so add its optional claim xms_edov to the ID token. For a provider that sends neither,
    # name a claim that people cannot choose.
    userClaim: ""
    # groups if empty. Groups are read at sign-in. Those that start with system: are dropped, and such a user is
    # refused.
    groupsClaim: ""
    # What RBAC sees in front of each name, such as oidc:. The approvers of rules never have it.
    rbacPrefix: ""

# For every Service but the webhook's. Sandboxes use the first family.
service:
  ipFamilyPolicy: PreferDualStack
  ipFamilies: []

# Labels the tokens in /metrics with their namespace, user and sandbox. Any pod that is no sandbox can read them there.
metricsByTenant: false

# Scrapes /metrics of both roles, from a Prometheus in another namespace.
serviceMonitor:
  enabled: false
  labels: {}

# The alerts, for the Prometheus operator.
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
  # approvals.timeoutSeconds of your EgressPolicies, which is 180 by default. The pod's grace period is 20 s more.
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
