# The agent leaves internal notes freely. Any other change to a ticket waits for a person.
# Supply the Secret with: --secret-from-env zendesk/access_token=ZENDESK_TOKEN
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata:
  name: zendesk
spec:
  provider: zendesk
  parameters: {subdomain: acme}
  credentials:
    secretRef: {name: zendesk}
  requiredPolicies: [zendesk]
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: zendesk
spec:
  targetRef: {kind: ExternalApp, name: zendesk}
  # The first rule that matches wins. With none, a read is ALWAYS and a write is ASK.
  rules:
    # The first line leaves out merging and restoring, and the sizes keep any other change from riding along.
    - action: zendesk.tickets.update
      policy: ALWAYS
      when: >-
        method == 'PUT' && has(params.id) && size(query) == 0 &&
        size(body) == 1 && size(body.ticket) == 1 && body.ticket.comment.public == false
    - action: zendesk.tickets.redact
      policy: ASK
      approvers: {groups: [privacy]}
      grantable: false
    - {action: "zendesk.*.delete", policy: DENY}
    - {action: "zendesk.*.manage", policy: DENY}
    - {action: zendesk.users.password, policy: DENY}
    # A bulk export of every ticket and user.
    - {action: zendesk.incremental.read, policy: DENY}
    - {action: unspecified, policy: DENY}
