# Each user connects a mailbox of their own. The agent reads and drafts, and its user approves every email.
# The Secret holds the client_id and client_secret of your Google OAuth client.
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata:
  name: gmail
spec:
  provider: gmail
  oauth:
    clientSecretRef: {name: google-oauth}
  requiredPolicies: [gmail]
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: gmail
spec:
  targetRef: {kind: ExternalApp, name: gmail}
  rules:
    - {action: gmail.messages.send, policy: ASK, grantable: false}
    # An approver would see only the draft's id, so the agent must send each email in full.
    - {action: gmail.drafts.send, policy: DENY}
    - {action: "gmail.*.read", policy: ALWAYS}
    - {action: "gmail.drafts.*", policy: ALWAYS}
    - {action: "*", policy: DENY}
