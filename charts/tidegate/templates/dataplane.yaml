{{- $own := .Values.dataplane }}
{{- $ports := dict "proxy" 8080 "socks" 1080 "start" 8082 }}
{{- $args := list (printf "--drain-seconds=%d" (int $own.drainSeconds)) }}
{{- if .Values.metricsByTenant }}{{ $args = append $args "--metrics-by-tenant" }}{{ end }}
{{ include "tidegate.role" (dict "root" . "role" "dataplane" "ports" $ports "args" $args "stopSeconds" $own.drainSeconds) }}
---
# It outlives the release: running sandboxes hold its address in their firewalls, so no other Service may get it.
{{ include "tidegate.service" (dict "root" . "name" "tidegate-proxy" "component" "dataplane" "ports" $ports "keep" true) }}
{{- if $own.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "tidegate.metadata" (list . "tidegate-dataplane") }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tidegate-dataplane}
  minReplicas: {{ $own.replicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ $own.autoscaling.cpuUtilization }}}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tidegate-dataplane
  labels: {{- include "tidegate.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [list, watch]
  # To say in their status that the operator is down.
  - apiGroups: [tidegate.dev]
    resources: [externalapps, mcpservers, gatedactionpolicies, egresspolicies, clusterexternalapps, clusteractionpolicies]
    verbs: [list]
  - apiGroups: [tidegate.dev]
    resources:
      - externalapps/status
      - mcpservers/status
      - gatedactionpolicies/status
      - egresspolicies/status
      - clusterexternalapps/status
      - clusteractionpolicies/status
    verbs: [patch]
  {{- if .Values.api.aggregated }}
  # With no operator behind it, it would hold up the deletion of every namespace.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1.api.tidegate.dev]
    verbs: [delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "tidegate.metadata" (list . "tidegate-dataplane") }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [tidegate-operator]
    verbs: [get]
{{- include "tidegate.bindings" (dict "root" . "role" "dataplane") }}
