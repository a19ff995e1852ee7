{{- $own := .Values.dataplane }}
{{- $args := list
  (printf "--pod-selector=%s" .Values.sandboxes.podSelector)
  (printf "--user-annotation=%s" .Values.sandboxes.userAnnotation)
  (printf "--sandbox-id-annotation=%s" .Values.sandboxes.sandboxIdAnnotation)
  (printf "--drain-seconds=%d" (int $own.drainSeconds)) }}
{{ include "tidegate.role" (dict "root" . "role" "dataplane" "service" "proxy" "port" 8080 "args" $args "stopSeconds" $own.drainSeconds) }}
---
# A source address is all that names a sandbox, so nothing else may connect. The kubelet's probes are always admitted.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tidegate-dataplane
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{ include "tidegate.selector" "dataplane" }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {{ include "tidegate.matchLabels" .Values.sandboxes.namespaceSelector }}
          podSelector: {{ include "tidegate.matchLabels" .Values.sandboxes.podSelector }}
      ports: [{port: 8080}]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tidegate-dataplane
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tidegate.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
{{- include "tidegate.bindings" (dict "root" . "role" "dataplane") }}
