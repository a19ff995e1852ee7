# A second tenant, with an MCP server and a sandbox for Bo. It can neither use nor see what team-a has.
apiVersion: v1
kind: Namespace
metadata:
  name: team-b
  labels: {tidegate.dev/enabled: "true"}
---
apiVersion: v1
kind: Secret
metadata:
  name: crm
  namespace: team-b
  labels: {tidegate.dev/credential: "true"}
stringData: {token: example-crm-token}
---
apiVersion: tidegate.dev/v1alpha1
kind: MCPServer
metadata: {name: crm, namespace: team-b}
spec:
  displayName: CRM
  url: https://mcp.crm.test/mcp
  users: [bo@example.com]
  credentials: {secretRef: {name: crm}}
  auth:
    headers: {Authorization: "Bearer {token}"}
  requiredPolicies: [crm]
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata: {name: crm, namespace: team-b}
spec:
  targetRef: {kind: MCPServer, name: crm}
  rules:
    - {action: "search_*", policy: ALWAYS}
    - {action: "delete_*", policy: DENY}
    - {action: "*", policy: ASK}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: approver, namespace: team-b}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: approver, namespace: team-b}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tidegate-approver}
subjects: [{kind: ServiceAccount, name: approver, namespace: team-b}]
---
# The label is all it takes. The webhook adds the firewall, the trust bundle and the variables.
apiVersion: v1
kind: Pod
metadata:
  name: agent
  namespace: team-b
  labels: {tidegate.dev/sandbox: "true"}
  annotations: {tidegate.dev/user: bo@example.com}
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
