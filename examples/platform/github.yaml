# One GitHub token for every namespace with the label example.com/agents: "true". No tenant can read it.
apiVersion: tidegate.dev/v1alpha1
kind: ClusterExternalApp
metadata:
  name: github
spec:
  provider: github
  namespaceSelector:
    matchLabels: {example.com/agents: "true"}
  credentials:
    secretRef: {name: shared-github}
  requiredPolicies: [github]
  rules:
    - {action: github.pulls.create, policy: ALWAYS, when: params.owner == "acme"}
---
# This holds in every namespace, also for a request with a tenant's own token.
apiVersion: tidegate.dev/v1alpha1
kind: ClusterActionPolicy
metadata:
  name: github
spec:
  provider: github
  rules:
    - {action: github.repos.delete, policy: DENY}
    - {action: github.git.push, policy: DENY, when: git.ref == "refs/heads/main"}
    - action: github.pulls.merge
      policy: ASK
      approvers: {groups: [release-managers]}
      grantable: false
