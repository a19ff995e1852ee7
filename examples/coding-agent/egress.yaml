# The platform team's part: the only hosts that a sandbox may reach.
apiVersion: tidegate.dev/v1alpha1
kind: EgressPolicy
metadata:
  name: coding-agent
spec:
  allow:
    - {host: github.com, ports: [443]}
    - {host: api.github.com, ports: [443]}
    - {host: uploads.github.com, ports: [443]}
    - {host: api.linear.app, ports: [443]}
    - {host: api.anthropic.com, ports: [443]}
    # Put your own package registries here. The gate reads these requests, so that nothing can be published.
    - {host: registry.example.com, ports: [443], methods: [GET, HEAD], intercept: Always}
    # A host that only serves downloads is spliced, which is faster.
    - {host: "*.downloads.example.com", ports: [443]}
