# The platform team's part: the only hosts that a sandbox may reach, and how long a request waits for a person.
apiVersion: tidegate.dev/v1alpha1
kind: EgressPolicy
metadata:
  name: support-agent
spec:
  allow:
    - {host: acme.zendesk.com, ports: [443]}
    - {host: slack.com, ports: [443]}
    - {host: files.slack.com, ports: [443]}
    - {host: gmail.googleapis.com, ports: [443]}
    - {host: www.googleapis.com, ports: [443]}
    - {host: billing.example.com, ports: [443]}
  approvals: {timeoutSeconds: 180}
