# An MCP server for two users. Small refunds pass, finance decides larger ones, and a trainee always asks.
# Supply the Secret with: --secret-from-env billing/token=BILLING_TOKEN
apiVersion: tidegate.dev/v1alpha1
kind: MCPServer
metadata:
  name: billing
spec:
  displayName: Billing
  url: https://billing.example.com/mcp
  users: [ada@example.com, lin@example.com]
  credentials:
    secretRef: {name: billing}
  auth:
    headers:
      Authorization: "Bearer {token}"
  requiredPolicies: [billing, billing-trainees]
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: billing
spec:
  targetRef: {kind: MCPServer, name: billing}
  rules:
    - {action: "find_*", policy: ALWAYS}
    - {action: refund, policy: ALWAYS, when: "args.amount > 0 && args.amount <= 50 && args.currency == 'USD'"}
    - {action: refund, policy: ASK, approvers: {groups: [finance]}, grantable: false}
    # The agent does not even see the other tools.
    - {action: "*", policy: DENY}
---
# Where two policies speak, the stricter wins.
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: billing-trainees
spec:
  targetRef: {kind: MCPServer, name: billing}
  users: [lin@example.com]
  rules:
    - {action: refund, policy: ASK, approvers: {groups: [support-leads]}}
