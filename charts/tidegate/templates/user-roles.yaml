# Bind these in a tenant's namespace. Approvals, grants and sessions are not Kubernetes resources: Tidegate's API
# asks RBAC about them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-approver
  labels:
    {{- include "tidegate.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [tidegate.dev]
    resources: [approvals]
    verbs: [get, list, watch]
  - apiGroups: [tidegate.dev]
    resources: [approvals/decision, approvals/session-grant]
    verbs: [create]
  - apiGroups: [tidegate.dev]
    resources: [grants]
    verbs: [list, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-session-manager
  labels:
    {{- include "tidegate.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [tidegate.dev]
    resources: [sessions]
    verbs: [update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-edit
  labels:
    {{- include "tidegate.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [tidegate.dev]
    resources: [externalapps, mcpservers, gatedactionpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-view
  labels:
    {{- include "tidegate.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [tidegate.dev]
    resources: [externalapps, mcpservers, gatedactionpolicies]
    verbs: [get, list, watch]
