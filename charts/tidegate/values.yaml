image:
  # Required. Build the image from the Dockerfile, and push it where your nodes can pull it.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret in the release's namespace, with the keys database-url (PostgreSQL) and nats-url.
connectionsSecret: tidegate-connections

# How namespaces and sandboxes are recognized. A selector is KEY=VALUE, or several with commas between them.
sandboxes:
  namespaceSelector: tidegate.dev/enabled=true
  podSelector: tidegate.dev/sandbox=true
  userAnnotation: tidegate.dev/user
  sandboxIdAnnotation: tidegate.dev/sandbox-id

# Ranges that sandboxes must not reach although their addresses are global. Private addresses and the cluster's own
# are refused without being listed. IPv6 origins are refused until an IPv6 range is listed here.
internalCidrs: []

# An EgressPolicy of the lowest priority that allows every public host. Without it, only your own policies allow anything.
defaultEgressPolicy: true

# PEM certificates to trust for origins, beside the public roots: --set-file upstreamCA=ca.pem
upstreamCA: ""

api:
  # A kubernetes.io/tls Secret in the release's namespace. If empty, the certificate comes from Tidegate's CA.
  tlsSecret: ""
  # More names for the certificate from Tidegate's CA, beside the Service's and localhost.
  hosts: []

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
  # How long parked requests and streams may take once a replica is told to stop. Keep it above the longest
  # approvals.timeoutSeconds of your EgressPolicies, which is 180 by default.
  drainSeconds: 190
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# For both roles: to mount the CA of a database, for example.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
