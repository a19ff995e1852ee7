{{- if .Values.defaultEgressPolicy }}
apiVersion: tidegate.dev/v1alpha1
kind: EgressPolicy
metadata:
  name: tidegate-default
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  priority: -2147483648
  allow:
    - preset: apps
    - preset: packages
    - host: "*"
      policy: ASK
{{- end }}
