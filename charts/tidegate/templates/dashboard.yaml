{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "tidegate.metadata" (list . "tidegate-dashboard") }}
    {{- with .Values.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  tidegate.json: {{ .Files.Get "dashboards/tidegate.json" | quote }}
{{- end }}
