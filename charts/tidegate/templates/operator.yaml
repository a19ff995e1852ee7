{{- $settings := pick .Values.sandboxes "mode" "ports" "trustPaths" "imagePullSecrets" "initResources" "sidecarResources" }}
{{- $_ := set $settings "image" (include "tidegate.image" .) }}
{{- $_ = set $settings "imagePullPolicy" .Values.image.pullPolicy }}
{{- $args := list
  (printf "--sandbox-settings=%s" (toJson $settings))
  (printf "--retention-days=%d" (int .Values.audit.retentionDays)) }}
{{- with .Values.ca.secretName }}
{{- $args = append $args (printf "--ca-secret=%s" .) }}
{{- end }}
{{- with .Values.ca.keyType }}
{{- $args = append $args (printf "--ca-key-type=%s" .) }}
{{- end }}
{{- $service := printf "tidegate-api.%s" .Release.Namespace }}
{{- range concat (list (printf "%s.svc" $service) (printf "%s.svc.cluster.local" $service) $service) .Values.api.hosts }}
{{- $args = append $args (printf "--api-host=%s" .) }}
{{- end }}
{{- with .Values.console.url }}
{{- $args = concat $args (list (printf "--console-url=%s" .) (printf "--api-host=%s" (urlParse .).hostname)) }}
{{- end }}
{{- range $name, $value := omit .Values.console.oidc "clientSecret" }}
{{- if $value }}
{{- $args = append $args (printf "--oidc-%s=%s" (kebabcase $name) $value) }}
{{- end }}
{{- end }}
{{- if .Values.api.aggregated }}
{{- $args = append $args "--aggregated-api" }}
{{- end }}
{{- with .Values.api.tlsSecret }}
{{- $args = append $args (printf "--api-tls-secret=%s" .) }}
{{- end }}
{{- range .Values.seedApps }}
{{- $args = append $args (printf "--seed-app=%s" .) }}
{{- end }}
{{- range .Values.packageRegistries }}
{{- $args = append $args (printf "--registry=%s" .) }}
{{- end }}
{{- range .Values.internalCidrs }}
{{- $args = append $args (printf "--internal-cidr=%s" .) }}
{{- end }}
{{ include "tidegate.role" (dict "root" . "role" "operator" "ports" (dict "api" 8090 "webhook" 9443) "args" $args "stopSeconds" 10) }}
---
{{ include "tidegate.service" (dict "root" . "name" "tidegate-api" "component" "operator" "ports" (dict "api" 8090)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-operator
  labels: {{- include "tidegate.labels" . | nindent 4 }}
rules:
  - apiGroups: [tidegate.dev]
    resources: [externalapps, mcpservers, gatedactionpolicies, egresspolicies, clusterexternalapps, clusteractionpolicies]
    verbs: [list, watch]
  - apiGroups: [tidegate.dev]
    resources:
      - externalapps/status
      - mcpservers/status
      - gatedactionpolicies/status
      - egresspolicies/status
      - clusterexternalapps/status
      - clusteractionpolicies/status
    verbs: [patch]
  # The operator asks only for Secrets with the credential label, but RBAC cannot say so.
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, services, secrets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs, networkpolicies]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [tidegate-sandboxes]
    verbs: [create, patch, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [tidegate]
    verbs: [get, list, watch, update]
  {{- if .Values.seedApps }}
  - apiGroups: [tidegate.dev]
    resources: [externalapps]
    verbs: [create]
  {{- end }}
  {{- if .Values.upgradeCRDs }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - externalapps.tidegate.dev
      - mcpservers.tidegate.dev
      - gatedactionpolicies.tidegate.dev
      - egresspolicies.tidegate.dev
      - clusterexternalapps.tidegate.dev
      - clusteractionpolicies.tidegate.dev
    verbs: [get, create, patch]
  {{- end }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [tidegate-ca]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "tidegate.metadata" (list . "tidegate-operator") }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, update, delete]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [tidegate-proxy]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tidegate-operator]
    verbs: [get, update]
{{- include "tidegate.bindings" (dict "root" . "role" "operator") }}
