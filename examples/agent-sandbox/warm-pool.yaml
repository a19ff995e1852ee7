# A warm pool of kubernetes-sigs/agent-sandbox whose pods are Tidegate sandboxes, and a claim on it for Ada.
apiVersion: v1
kind: Namespace
metadata:
  name: agents
  labels:
    tidegate.dev/enabled: "true"
    # gVisor cannot run the firewall. With another runtime, leave this label out.
    tidegate.dev/mode: restricted
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxTemplate
metadata: {name: python, namespace: agents}
spec:
  # The controller's default NetworkPolicy opens the public internet. Policies add up, so it would undo Tidegate's.
  networkPolicyManagement: Unmanaged
  podTemplate:
    metadata:
      labels: {tidegate.dev/sandbox: "true"}
    spec:
      runtimeClassName: gvisor
      containers:
        - name: agent
          image: python:3.13-slim
          command: [sleep, infinity]
---
# Unmanaged also drops the controller's rule for incoming traffic. Add the namespace of your router to `from`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: sandbox-ingress, namespace: agents}
spec:
  podSelector: {matchLabels: {tidegate.dev/sandbox: "true"}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: agent-sandbox-system}}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxWarmPool
metadata: {name: python, namespace: agents}
spec:
  replicas: 2
  sandboxTemplateRef: {name: python}
---
apiVersion: extensions.agents.x-k8s.io/v1beta1
kind: SandboxClaim
metadata: {name: ada, namespace: agents}
spec:
  warmPoolRef: {name: python}
  additionalPodMetadata:
    annotations:
      tidegate.dev/user: ada@example.com
      tidegate.dev/sandbox-id: ada-1
