{{/* Takes a list: the root, the name, and the built-in role that includes it. */}}
{{- define "tidegate.userRole" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-{{ index . 1 }}
  labels:
    {{- include "tidegate.labels" (first .) | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ last . }}: "true"
{{- end -}}

{{/* It only lets a call through the API server. The API then asks RBAC about the call itself. */}}
{{- define "tidegate.throughKubectl" -}}
- {apiGroups: [api.tidegate.dev], resources: [gates/proxy], verbs: [get, create, update, patch, delete]}
{{- end -}}

# Bind these in a tenant's namespace. Approvals, grants, sessions and the like are not Kubernetes resources: Tidegate's
# API asks RBAC about them.
{{ include "tidegate.userRole" (list . "user" "admin") }}
rules:
  - {apiGroups: [tidegate.dev], resources: [console], verbs: [get]}
---
{{ include "tidegate.userRole" (list . "approver" "admin") }}
rules:
  {{ include "tidegate.throughKubectl" . }}
  - {apiGroups: [tidegate.dev], resources: [explanations], verbs: [create]}
  - {apiGroups: [tidegate.dev], resources: [approvals], verbs: [get, list, watch]}
  - {apiGroups: [tidegate.dev], resources: [approvals/decision, approvals/session-grant], verbs: [create]}
  - {apiGroups: [tidegate.dev], resources: [grants], verbs: [list, delete]}
  - {apiGroups: [tidegate.dev], resources: [stops], verbs: [list]}
---
{{ include "tidegate.userRole" (list . "auditor" "admin") }}
rules:
  {{ include "tidegate.throughKubectl" . }}
  - {apiGroups: [tidegate.dev], resources: [explanations], verbs: [create]}
  - {apiGroups: [tidegate.dev], resources: [audit, usage, targets, stops], verbs: [list]}
---
# A stop by someone who has this role in the whole cluster can be lifted only by such a person.
{{ include "tidegate.userRole" (list . "responder" "admin") }}
rules:
  {{ include "tidegate.throughKubectl" . }}
  - {apiGroups: [tidegate.dev], resources: [sandboxes], verbs: [stop, resume]}
  - {apiGroups: [tidegate.dev], resources: [stops], verbs: [list]}
---
{{ include "tidegate.userRole" (list . "session-manager" "admin") }}
rules:
  {{ include "tidegate.throughKubectl" . }}
  - {apiGroups: [tidegate.dev], resources: [sessions], verbs: [update, delete]}
  - {apiGroups: [tidegate.dev], resources: [sandboxes], verbs: [get]}
  - {apiGroups: [tidegate.dev], resources: [sandboxes/inject], verbs: [get, update, patch, delete]}
  - {apiGroups: [tidegate.dev], resources: [users/links], verbs: [create]}
---
{{ include "tidegate.userRole" (list . "user-manager" "admin") }}
rules:
  {{ include "tidegate.throughKubectl" . }}
  - {apiGroups: [tidegate.dev], resources: [users], verbs: [delete]}
  - {apiGroups: [tidegate.dev], resources: [users/apps], verbs: [list]}
  - {apiGroups: [tidegate.dev], resources: [users/credentials], verbs: [update, delete]}
  - {apiGroups: [tidegate.dev], resources: [users/connect], verbs: [create]}
---
{{ include "tidegate.userRole" (list . "edit" "edit") }}
rules:
  {{ include "tidegate.throughKubectl" . }}
  - {apiGroups: [tidegate.dev], resources: [explanations], verbs: [create]}
  - apiGroups: [tidegate.dev]
    resources: [externalapps, mcpservers, gatedactionpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
{{ include "tidegate.userRole" (list . "view" "view") }}
rules:
  - {apiGroups: [tidegate.dev], resources: [externalapps, mcpservers, gatedactionpolicies], verbs: [get, list, watch]}
