{{- $args := list }}
{{- $service := printf "tidegate-api.%s" .Release.Namespace }}
{{- range concat (list (printf "%s.svc" $service) (printf "%s.svc.cluster.local" $service) $service) .Values.api.hosts }}
{{- $args = append $args (printf "--api-host=%s" .) }}
{{- end }}
{{- with .Values.api.tlsSecret }}
{{- $args = append $args (printf "--api-tls-secret=%s" .) }}
{{- end }}
{{- range .Values.internalCidrs }}
{{- $args = append $args (printf "--internal-cidr=%s" .) }}
{{- end }}
{{ include "tidegate.role" (dict "root" . "role" "operator" "service" "api" "port" 8090 "args" $args "stopSeconds" 10) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-operator
  labels: {{- include "tidegate.labels" . | nindent 4 }}
rules:
  - apiGroups: [tidegate.dev]
    resources: [externalapps, mcpservers, gatedactionpolicies, egresspolicies]
    verbs: [list, watch]
  - apiGroups: [tidegate.dev]
    resources: [externalapps/status, mcpservers/status, gatedactionpolicies/status, egresspolicies/status]
    verbs: [patch]
  # The operator asks only for Secrets with the credential label, but RBAC cannot say so.
  - apiGroups: [""]
    resources: [namespaces, nodes, services, secrets]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [tidegate-ca]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidegate-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tidegate.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tidegate-operator]
    verbs: [get, update]
{{- include "tidegate.bindings" (dict "root" . "role" "operator") }}
