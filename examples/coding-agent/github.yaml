# The agent works on branches of its own in the organization acme, and people merge them.
# Supply the Secret with: --secret-from-env github/access_token=GITHUB_TOKEN
apiVersion: tidegate.dev/v1alpha1
kind: ExternalApp
metadata:
  name: github
spec:
  provider: github
  credentials:
    secretRef: {name: github}
  requiredPolicies: [github]
---
apiVersion: tidegate.dev/v1alpha1
kind: GatedActionPolicy
metadata:
  name: github
spec:
  targetRef: {kind: ExternalApp, name: github}
  # The first rule that matches wins. With none, a read is ALWAYS and a write is ASK.
  rules:
    - {action: github.git.push, policy: DENY, when: "git.delete"}
    - {action: github.git.push, policy: DENY, when: "git.ref == 'refs/heads/main'"}
    # A force push asks even here, since the condition does not name git.force.
    - {action: github.git.push, policy: ALWAYS, when: "params.owner == 'acme' && git.ref.startsWith('refs/heads/agent/')"}
    - {action: github.git.push, policy: ASK}

    - {action: github.pulls.merge, policy: DENY}
    - {action: github.reviews.approve, policy: DENY}
    - {action: github.reviews.dismiss, policy: DENY}
    # The API can also commit to a branch or move one, which would go around the rules for git.
    - {action: github.contents.write, policy: DENY}
    - {action: github.refs.write, policy: DENY}
    - {action: github.protection.write, policy: DENY}

    # These hold for gh too, whose node ids the gate looks up.
    - {action: github.pulls.create, policy: ALWAYS, when: "params.owner == 'acme'"}
    - {action: github.comments.create, policy: ALWAYS, when: "params.owner == 'acme'"}

    - {action: github.repos.delete, policy: DENY}
    - {action: github.repos.transfer, policy: DENY}
    - {action: github.repos.visibility, policy: DENY}
    - {action: github.secrets.write, policy: DENY}
    - {action: github.keys.write, policy: DENY}
    - {action: github.collaborators.write, policy: DENY}
    - {action: github.gists.write, policy: DENY}
    - {action: unspecified, policy: DENY}
