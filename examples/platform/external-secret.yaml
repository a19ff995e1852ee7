# External Secrets Operator keeps the shared app's Secret current, from a store of yours named vault.
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: shared-github
  namespace: tidegate-system
  # It copies these to the Secret. With a target.template, put them in that template's metadata.
  labels: {tidegate.dev/credential: "true"}
spec:
  refreshInterval: 15m
  # Not a ClusterSecretStore, through which a tenant's own ExternalSecret could fetch the same token.
  secretStoreRef: {kind: SecretStore, name: vault}
  target: {name: shared-github}
  data:
    - secretKey: access_token
      remoteRef: {key: agents/github, property: token}
