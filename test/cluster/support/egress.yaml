# The default policy, and the origins that tests reach from any namespace.
apiVersion: tidegate.dev/v1alpha1
kind: EgressPolicy
metadata: {name: test-origins}
spec:
  priority: -1
  namespaceSelector: {}
  allow:
    - {preset: apps}
    - {preset: packages}
    - {host: api.shop.test}
    - {host: mcp.crm.test}
    - {host: www.plain.test}
    - {host: "*", policy: ASK}
