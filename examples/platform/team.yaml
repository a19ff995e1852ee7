apiVersion: v1
kind: Namespace
metadata:
  name: payments
  labels: {tidegate.dev/enabled: "true", example.com/agents: "true"}
---
# A tenant can tighten the shared app.
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: no-gists
  namespace: payments
spec:
  targetRef: {kind: ClusterExternalApp, name: github}
  rules:
    - {action: github.gists.*, policy: DENY}
