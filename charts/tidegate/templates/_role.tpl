{{/* The variable with a server's URL. Takes own (its values), variable, key (of its password) and bundled (its URL). */}}
{{- define "tidegate.connection" -}}
{{- if .own.urlSecret.name -}}
- name: {{ .variable }}
  valueFrom: {secretKeyRef: {{ toJson .own.urlSecret }}}
{{- else -}}
- name: {{ upper .key }}_PASSWORD
  valueFrom: {secretKeyRef: {name: tidegate-passwords, key: {{ .key }}}}
- name: {{ .variable }}
  value: {{ .bundled }}
{{- end }}
{{- end }}

{{/* Everything that a role runs as. Takes root, role, ports, args and stopSeconds. */}}
{{- define "tidegate.role" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $parent := $values.parentProxy | default dict }}
{{- $own := get $values .role }}
{{- $metadata := include "tidegate.metadata" (list $root (printf "tidegate-%s" .role)) }}
{{- $selector := include "tidegate.selector" .role }}
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ $metadata }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ $selector }}
---
apiVersion: apps/v1
kind: Deployment
{{ $metadata }}
spec:
  {{- if not ($own.autoscaling).enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels: {{ $selector }}
  template:
    metadata:
      labels:
        {{- include "tidegate.labels" $root | nindent 8 }}
        app.kubernetes.io/component: {{ .role }}
      annotations:
        kubectl.kubernetes.io/default-container: {{ .role }}
        checksum/roots: {{ list $values.upstreamCA $values.connectionsCA $parent.ca | toJson | sha256sum | quote }}
        {{- with $own.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: tidegate-{{ .role }}
      {{- include "tidegate.pod" (dict "root" $root "own" $own "user" 65532) | nindent 6 }}
      # The preStop sleep, the role's own stop, and time to answer what is left.
      terminationGracePeriodSeconds: {{ add 5 .stopSeconds 15 }}
      # With the usual five, example.com is first looked up as the Service "example" of a namespace "com".
      dnsConfig:
        options: [{name: ndots, value: "1"}]
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{ $selector }}
      {{- if eq .role "operator" }}
      initContainers:
        - name: prepare
          image: {{ include "tidegate.image" $root | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          command: [tidegate, prepare, --namespace={{ $root.Release.Namespace }}{{ if not $values.upgradeCRDs }}, --no-crds{{ end }}]
          args: [--certificates=/etc/tidegate/servers]
          {{- include "tidegate.container" $own | nindent 10 }}
          volumeMounts: [{name: servers, mountPath: /etc/tidegate/servers}]
      {{- end }}
      containers:
        - name: {{ .role }}
          image: {{ include "tidegate.image" $root | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          command: [tidegate, {{ .role }}]
          args:
            - --namespace-selector={{ $values.sandboxes.namespaceSelector }}
            - --pod-selector={{ $values.sandboxes.podSelector }}
            - --user-annotation={{ $values.sandboxes.userAnnotation }}
            - --sandbox-id-annotation={{ $values.sandboxes.sandboxIdAnnotation }}
            {{- if $values.upstreamCA }}
            - --upstream-ca=/etc/tidegate/roots/upstream.crt
            {{- end }}
            {{- if $parent.url }}
            - {{ printf "--parent-proxy=%s" $parent.url | quote }}
            {{- range $parent.direct }}
            - {{ printf "--parent-proxy-direct=%s" . | quote }}
            {{- end }}
            {{- if $parent.ca }}
            - --parent-proxy-ca=/etc/tidegate/roots/parent.crt
            {{- end }}
            {{- if $parent.guarded }}
            - --parent-proxy-guarded
            {{- end }}
            {{- end }}
            {{- toYaml .args | nindent 12 }}
          env:
            - name: TIDEGATE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: TIDEGATE_REPLICA
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            {{- include "tidegate.connection" (dict "own" $values.postgresql "variable" "TIDEGATE_DATABASE_URL" "key" "postgres" "bundled" "postgres://tidegate:$(POSTGRES_PASSWORD)@tidegate-postgres:5432/tidegate?sslmode=verify-full&sslrootcert=/etc/tidegate/servers/postgres.crt") | nindent 12 }}
            {{- include "tidegate.connection" (dict "own" $values.nats "variable" "TIDEGATE_NATS_URL" "key" "nats" "bundled" "tls://tidegate:$(NATS_PASSWORD)@tidegate-nats:4222?tlsca=/etc/tidegate/servers/nats.crt") | nindent 12 }}
            {{- if and (eq .role "operator") $values.console.oidc.clientSecret.name }}
            - name: TIDEGATE_OIDC_CLIENT_SECRET
              valueFrom: {secretKeyRef: {{ toJson $values.console.oidc.clientSecret }}}
            {{- end }}
            {{- if and $parent.url ($parent.credentialsSecret).name }}
            {{- range $part := list "username" "password" }}
            - name: TIDEGATE_PARENT_PROXY_{{ upper $part }}
              valueFrom:
                secretKeyRef:
                  name: {{ quote $parent.credentialsSecret.name }}
                  key: {{ get $parent.credentialsSecret (printf "%sKey" $part) | default $part | quote }}
            {{- end }}
            {{- end }}
            {{- if and (eq .role "dataplane") ($values.tracing).endpoint }}
            {{- with $values.tracing }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote .endpoint }}}
            - {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ .protocol | default "http/protobuf" | quote }}}
            {{- if and (hasKey . "sampleRatio") (lt (float64 .sampleRatio) 1.0) }}
            - {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
            - {name: OTEL_TRACES_SAMPLER_ARG, value: {{ quote .sampleRatio }}}
            {{- end }}
            {{- if (.headersSecret).name }}
            - name: OTEL_EXPORTER_OTLP_HEADERS
              valueFrom: {secretKeyRef: {name: {{ quote .headersSecret.name }}, key: {{ .headersSecret.key | default "headers" | quote }}}}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- if $values.connectionsCA }}
            - {name: NODE_EXTRA_CA_CERTS, value: /etc/tidegate/roots/connections.crt}
            {{- end }}
            {{- with $values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: health, containerPort: 8081, protocol: TCP}
            {{- range $name, $port := .ports }}
            - {name: {{ $name }}, containerPort: {{ $port }}, protocol: TCP}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            timeoutSeconds: 5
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
          {{- include "tidegate.container" $own | nindent 10 }}
          volumeMounts:
            - {name: roots, mountPath: /etc/tidegate/roots, readOnly: true}
            - {name: servers, mountPath: /etc/tidegate/servers, readOnly: true}
            {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: roots, configMap: {name: tidegate-roots}}
        - name: servers
          {{- if eq .role "operator" }}
          # A pod cannot mount the Secret that its own init container creates.
          emptyDir: {}
          {{- else }}
          secret:
            secretName: tidegate-servers
            items: [{key: postgres.crt, path: postgres.crt}, {key: nats.crt, path: nats.crt}]
          {{- end }}
        {{- with $values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
