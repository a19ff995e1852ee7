# An MCP server. Each of its tools is an action.
# Supply the Secret with: --secret-from-env crm/token=CRM_TOKEN
apiVersion: tidegate.dev/v1alpha1
kind: MCPServer
metadata:
  name: crm
spec:
  displayName: CRM
  url: https://mcp.crm.test/mcp
  credentials:
    secretRef: {name: crm}
  auth:
    headers:
      Authorization: "Bearer {token}"
  requiredPolicies: [crm]
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: crm
spec:
  targetRef: {kind: MCPServer, name: crm}
  # A tool that no rule names is ASK.
  rules:
    - {action: "find_*", policy: ALWAYS}
    - {action: "delete_*", policy: DENY}
