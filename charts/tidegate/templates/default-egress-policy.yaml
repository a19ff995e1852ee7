{{- if .Values.defaultEgressPolicy }}
apiVersion: tidegate.dev/v1alpha1
kind: EgressPolicy
metadata:
  name: tidegate-default
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  priority: -2147483648
  {{- if include "tidegate.fromFirstRelease" . }}
  allow:
    - host: "*"
  {{- else }}
  # Defaults in a list are written out, or Argo CD would see them as a difference.
  allow:
    - {preset: apps, policy: ALWAYS, intercept: Inject, tcp: false}
    - {preset: packages, policy: ALWAYS, intercept: Inject, tcp: false}
    - {host: "*", policy: ASK, intercept: Inject, tcp: false}
  {{- end }}
{{- end }}
