# The agent reads issues and reports its progress on them.
# Supply the Secret with: --secret-from-env linear/access_token=LINEAR_TOKEN
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata:
  name: linear
spec:
  provider: linear
  credentials:
    secretRef: {name: linear}
  requiredPolicies: [linear]
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: linear
spec:
  targetRef: {kind: ExternalApp, name: linear}
  rules:
    - {action: linear.comments.create, policy: ALWAYS}
    - {action: "linear.*.delete", policy: DENY}
    - {action: "linear.workspace.*", policy: DENY}
