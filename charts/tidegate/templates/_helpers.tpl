{{/* A cluster has one Tidegate, so names are fixed and do not carry the release's. */}}

{{- define "tidegate.labels" -}}
app.kubernetes.io/name: tidegate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of a namespaced object. Takes a list: the root and the name. */}}
{{- define "tidegate.metadata" -}}
metadata:
  name: {{ last . }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels: {{- include "tidegate.labels" (first .) | nindent 4 }}
{{- end }}

{{/* The pods of one component. The operator finds the data plane's by these labels. */}}
{{- define "tidegate.selector" -}}
{app.kubernetes.io/name: tidegate, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{/* Turns "a=b,c=d" into a map. */}}
{{- define "tidegate.labelMap" -}}
{{- $labels := dict }}
{{- range splitList "," . }}
{{- $_ := set $labels (splitList "=" . | first) (splitList "=" . | last) }}
{{- end }}
{{- toJson $labels }}
{{- end }}

{{/* The pods that the webhook has made sandboxes. */}}
{{- define "tidegate.admitted" -}}
{matchExpressions: [{key: tidegate.dev/mode, operator: Exists}]}
{{- end }}

{{- define "tidegate.image" -}}
{{- with .Values.image }}
{{- required "Set image.repository to where you pushed the image; see docs/guides/install.md." .repository }}
{{- if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- define "tidegate.ipFamilies" -}}
ipFamilyPolicy: {{ .Values.service.ipFamilyPolicy }}
{{- with .Values.service.ipFamilies }}
ipFamilies: {{ toJson . }}
{{- end }}
{{- end }}

{{/* Takes root, name, component and ports, a map from name to number. With keep, it outlives the release.
With everyFamily, the values do not narrow it to one. */}}
{{- define "tidegate.service" -}}
apiVersion: v1
kind: Service
{{ include "tidegate.metadata" (list .root .name) }}
  {{- if .keep }}
  annotations: {helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: Delete=false}
  {{- end }}
spec:
  {{- if .everyFamily }}
  ipFamilyPolicy: PreferDualStack
  {{- else }}
  {{- include "tidegate.ipFamilies" .root | nindent 2 }}
  {{- end }}
  selector: {{ include "tidegate.selector" .component }}
  ports:
    {{- range $name, $port := .ports }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $port }}, protocol: TCP}
    {{- end }}
{{- end }}

{{/* What every pod's spec has. Takes root, own (the component's values) and user. */}}
{{- define "tidegate.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ int .user }}
  runAsGroup: {{ int .user }}
  fsGroup: {{ int .user }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- range $key, $value := merge (pick .own "nodeSelector" "tolerations" "priorityClassName") (dict "imagePullSecrets" .root.Values.image.pullSecrets) }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. Takes the component's values. */}}
{{- define "tidegate.container" -}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources: {{ toJson .resources }}
{{- end }}

{{/* The volume with a bundled server's certificate and key. PostgreSQL refuses a key that others can read. */}}
{{- define "tidegate.serverTls" -}}
name: tls
secret:
  secretName: tidegate-servers
  defaultMode: 288 # 0440
  items: [{key: {{ . }}.crt, path: tls.crt}, {key: {{ . }}.key, path: tls.key}]
{{- end }}

{{/* Binds a role's service account to the ClusterRole and the Role of its name. Takes root and role. */}}
{{- define "tidegate.bindings" -}}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: tidegate-{{ $.role }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.root.Release.Namespace | quote }}
  {{- end }}
  labels: {{- include "tidegate.labels" $.root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: tidegate-{{ $.role }}}
subjects:
  - {kind: ServiceAccount, name: tidegate-{{ $.role }}, namespace: {{ $.root.Release.Namespace | quote }}}
{{- end }}
{{- end }}

{{/* Whether this upgrades 0.1.0, whose CRDs and replicas do not know the fields of today's default EgressPolicy. */}}
{{- define "tidegate.fromFirstRelease" -}}
{{- if and .Release.IsUpgrade (not (.Capabilities.APIVersions.Has "tidegate.dev/v1alpha1/ClusterActionPolicy")) }}yes{{ end }}
{{- end }}
