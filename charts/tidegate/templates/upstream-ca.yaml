{{- with .Values.upstreamCA }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: tidegate-upstream-ca
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "tidegate.labels" $ | nindent 4 }}
data:
  ca.crt: {{ toJson . }}
{{- end }}
