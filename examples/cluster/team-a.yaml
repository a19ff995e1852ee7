# One tenant: a namespace, an app with its credential and policy, an approver, and a sandbox for Ada.
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels: {tidegate.dev/enabled: "true"}
---
apiVersion: v1
kind: Secret
metadata:
  name: shop
  namespace: team-a
  labels: {tidegate.dev/credential: "true"}
stringData: {token: example-shop-token}
---
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata: {name: shop, namespace: team-a}
spec:
  displayName: Shop
  urls: ["https://api.shop.test/v1/*"]
  credentials: {secretRef: {name: shop}}
  auth:
    headers: {Authorization: "Bearer {token}"}
  env: [SHOP_TOKEN]
  requiredPolicies: [shop]
  actions:
    - id: orders.read
      description: Read orders
      match: [{methods: [GET], path: "/v1/orders/{id}"}]
    - id: orders.refund
      description: Refund an order
      match: [{methods: [POST], path: "/v1/orders/{id}/refund"}]
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata: {name: shop, namespace: team-a}
spec:
  targetRef: {kind: ExternalApp, name: shop}
  rules:
    - {action: orders.read, policy: ALWAYS}
    - {action: orders.refund, policy: ASK}
    - {action: unspecified, policy: DENY}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: approver, namespace: team-a}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: approver, namespace: team-a}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tidegate-approver}
subjects: [{kind: ServiceAccount, name: approver, namespace: team-a}]
---
# The label is all it takes. The webhook adds the firewall, the trust bundle and the variables.
apiVersion: v1
kind: Pod
metadata:
  name: agent
  namespace: team-a
  labels: {tidegate.dev/sandbox: "true"}
  annotations: {tidegate.dev/user: ada@example.com}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: agent
      image: curlimages/curl:8.11.1
      command: [sleep, "86400"]
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
