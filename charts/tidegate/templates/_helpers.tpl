{{/* A cluster has one Tidegate, so names are fixed and do not carry the release's. */}}

{{- define "tidegate.labels" -}}
app.kubernetes.io/name: tidegate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The pods of one role. The operator finds the data plane's by these labels. */}}
{{- define "tidegate.selector" -}}
{app.kubernetes.io/name: tidegate, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{/* Turns "a=b,c=d" into a label selector. */}}
{{- define "tidegate.matchLabels" -}}
{{- $labels := dict }}
{{- range splitList "," . }}
{{- $_ := set $labels (splitList "=" . | first) (splitList "=" . | last) }}
{{- end }}
{{- dict "matchLabels" $labels | toJson }}
{{- end }}

{{/* Everything that a role runs as. Takes root, role, service, port, args and stopSeconds. */}}
{{- define "tidegate.role" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $own := get $values .role }}
{{- $name := printf "tidegate-%s" .role }}
{{- $selector := include "tidegate.selector" .role }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- include "tidegate.labels" $root | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: tidegate-{{ .service }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- include "tidegate.labels" $root | nindent 4 }}
spec:
  ipFamilyPolicy: PreferDualStack
  selector: {{ $selector }}
  ports:
    - {name: {{ .service }}, port: {{ .port }}, targetPort: {{ .service }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- include "tidegate.labels" $root | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ $selector }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels: {{- include "tidegate.labels" $root | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels:
        {{- include "tidegate.labels" $root | nindent 8 }}
        app.kubernetes.io/component: {{ .role }}
      annotations:
        {{- with $values.upstreamCA }}
        checksum/upstream-ca: {{ sha256sum . | quote }}
        {{- end }}
        {{- with $own.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      # The preStop sleep, the role's own stop, and time to answer what is left.
      terminationGracePeriodSeconds: {{ add 5 .stopSeconds 15 }}
      # With the usual five, example.com is first looked up as the Service "example" of a namespace "com".
      dnsConfig:
        options: [{name: ndots, value: "1"}]
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $selector }}
      imagePullSecrets: {{ toJson $values.image.pullSecrets }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      priorityClassName: {{ quote $own.priorityClassName }}
      containers:
        - name: {{ .role }}
          {{- $repository := required "Set image.repository to where you pushed the image; see docs/install.md." $values.image.repository }}
          image: {{ printf "%s:%s" $repository ($values.image.tag | default $root.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          command: [tidegate, {{ .role }}]
          args:
            - --namespace-selector={{ $values.sandboxes.namespaceSelector }}
            {{- if $values.upstreamCA }}
            - --upstream-ca=/etc/tidegate/upstream-ca/ca.crt
            {{- end }}
            {{- toYaml .args | nindent 12 }}
          env:
            - name: TIDEGATE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: TIDEGATE_REPLICA
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: TIDEGATE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: {{ quote $values.connectionsSecret }}, key: database-url}}
            - name: TIDEGATE_NATS_URL
              valueFrom: {secretKeyRef: {name: {{ quote $values.connectionsSecret }}, key: nats-url}}
            {{- with $values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: {{ .service }}, containerPort: {{ .port }}}
            - {name: health, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # New connections keep arriving until every node has heard that the pod is going.
            preStop: {sleep: {seconds: 5}}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {{ toJson $own.resources }}
          volumeMounts:
            {{- if $values.upstreamCA }}
            - {name: upstream-ca, mountPath: /etc/tidegate/upstream-ca, readOnly: true}
            {{- end }}
            {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        {{- if $values.upstreamCA }}
        - {name: upstream-ca, configMap: {name: tidegate-upstream-ca}}
        {{- end }}
        {{- with $values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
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
