# The agent's model. The key can do more than inference, and the agent cannot.
# Supply the Secret with: --secret-from-env anthropic/access_token=ANTHROPIC_API_KEY
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata:
  name: anthropic
spec:
  provider: anthropic
  credentials:
    secretRef: {name: anthropic}
  requiredPolicies: [anthropic]
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: anthropic
spec:
  targetRef: {kind: ExternalApp, name: anthropic}
  rules:
    - {action: anthropic.inference, policy: ALWAYS}
    - {action: anthropic.models.read, policy: ALWAYS}
    - {action: "*", policy: DENY}
