# The agent posts in the support team's channel, and asks before it posts anywhere else.
# Supply the Secret with: --secret-from-env slack/access_token=SLACK_TOKEN
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata:
  name: slack
spec:
  provider: slack
  credentials:
    secretRef: {name: slack}
  requiredPolicies: [slack]
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: slack
spec:
  targetRef: {kind: ExternalApp, name: slack}
  rules:
    - {action: slack.messages.write, policy: ALWAYS, when: "body.channel == 'C0SUPPORT'"}
    - {action: slack.messages.write, policy: ASK}
    - {action: "slack.*.read", policy: ALWAYS}
    - {action: "*", policy: DENY}
