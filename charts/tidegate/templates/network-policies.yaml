{{- $dataplane := printf "{podSelector: {matchLabels: %s}}" (include "tidegate.selector" "dataplane") }}
{{- $operator := printf "{podSelector: {matchLabels: %s}}" (include "tidegate.selector" "operator") }}
{{- $noSandbox := "podSelector: {matchExpressions: [{key: tidegate.dev/mode, operator: DoesNotExist}]}" }}
# The operator writes the other half, in each enabled namespace. The kubelet's probes are always admitted.
# A source address is all that names a sandbox, so nothing else may use the proxy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tidegate.metadata" (list . "tidegate-dataplane") }}
spec:
  podSelector:
    matchLabels: {{ include "tidegate.selector" "dataplane" }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {{ include "tidegate.labelMap" .Values.sandboxes.namespaceSelector }}
          podSelector:
            matchLabels: {{ include "tidegate.labelMap" .Values.sandboxes.podSelector }}
            matchExpressions: [{key: tidegate.dev/mode, operator: Exists}]
      ports: [{port: 8080, protocol: TCP}, {port: 1080, protocol: TCP}, {port: 8082, protocol: TCP}]
    - from: [{{ $dataplane }}]
      ports: [{port: 8082, protocol: TCP}]
    - from: [{namespaceSelector: {}, {{ $noSandbox }}}]
      ports: [{port: 8081, protocol: TCP}]
---
# No sandbox reaches the API, neither directly nor through the data plane.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tidegate.metadata" (list . "tidegate-operator") }}
spec:
  podSelector:
    matchLabels: {{ include "tidegate.selector" "operator" }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ quote .Release.Namespace }}]}]
          {{ $noSandbox }}
        {{- with .Values.api.allowFrom }}{{ toYaml . | nindent 8 }}{{ end }}
      ports: [{port: 8090, protocol: TCP}, {port: 8081, protocol: TCP}]
    # No selector can name the API server.
    - ports: [{port: 9443, protocol: TCP}]
{{- range $name, $server := dict "postgres" (list .Values.postgresql 5432) "nats" (list .Values.nats 4222) }}
{{- if not (first $server).urlSecret.name }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "tidegate.metadata" (list $ (printf "tidegate-%s" $name)) }}
spec:
  podSelector:
    matchLabels: {{ include "tidegate.selector" $name }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{{ $operator }}, {{ $dataplane }}]
      ports: [{port: {{ last $server }}, protocol: TCP}]
{{- end }}
{{- end }}
