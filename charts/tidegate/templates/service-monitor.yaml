{{- if .Values.serviceMonitor.enabled }}
{{- range list "operator" "dataplane" }}
---
apiVersion: v1
kind: Service
{{ include "tidegate.metadata" (list $ (printf "tidegate-%s-metrics" .)) }}
    app.kubernetes.io/component: {{ . }}
spec:
  clusterIP: None
  selector: {{ include "tidegate.selector" . }}
  ports: [{name: metrics, port: 8081, protocol: TCP}]
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "tidegate.metadata" (list . "tidegate") }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tidegate}
  endpoints: [{port: metrics}]
{{- end }}
