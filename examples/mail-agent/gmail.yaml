# The agent may read mail. Supply the Secret with: --secret-from-env gmail/access_token=GMAIL_TOKEN
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata:
  name: gmail
spec:
  provider: gmail
  credentials:
    secretRef: {name: gmail}
---
# It may browse the web until it has touched Gmail. To ask a person from then on, add: {host: "*", policy: ASK}
apiVersion: tidegate.dev/v1alpha1
kind: EgressPolicy
metadata:
  name: mail-agent
spec:
  allow:
    - {preset: apps}
    - {host: "*", when: '!did("gmail.*")'}
