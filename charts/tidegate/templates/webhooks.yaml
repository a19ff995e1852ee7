{{/* The operator adds each webhook's caBundle and path. Until it has, no sandbox can be created. */}}
{{- define "tidegate.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: NoneOnDryRun
clientConfig:
  service: {namespace: {{ quote .Release.Namespace }}, name: tidegate-webhook, port: 9443}
{{- end }}

{{- define "tidegate.podWebhooks" -}}
- name: sandboxes.tidegate.dev
  {{- include "tidegate.webhook" .root | nindent 2 }}
  failurePolicy: Fail
  timeoutSeconds: 20
  {{- if .mutating }}
  # Asked again if a later webhook changes the pod. What is changed after that, the validating webhook refuses.
  reinvocationPolicy: IfNeeded
  {{- end }}
  namespaceSelector:
    matchLabels: {{ include "tidegate.labelMap" .root.Values.sandboxes.namespaceSelector }}
  objectSelector:
    matchLabels: {{ include "tidegate.labelMap" .root.Values.sandboxes.podSelector }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
- name: ephemeral-containers.tidegate.dev
  {{- include "tidegate.webhook" .root | nindent 2 }}
  failurePolicy: Fail
  {{- if .mutating }}
  reinvocationPolicy: IfNeeded
  {{- end }}
  objectSelector: {{ include "tidegate.admitted" . }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/ephemeralcontainers], scope: Namespaced}
{{- end }}

{{/* CEL for an update that adds the stop label, and changes no other. */}}
{{- define "tidegate.onlyStops" -}}
{{- $new := "object.metadata.?labels.orValue({})" }}
{{- $old := "oldObject.metadata.?labels.orValue({})" -}}
'tidegate.dev/stop' in {{ $new }} && !('tidegate.dev/stop' in {{ $old }}) && size({{ $new }}) == size({{ $old }}) + 1 && {{ $old }}.all(key, key in {{ $new }} && {{ $new }}[key] == {{ $old }}[key])
{{- end }}

{{- define "tidegate.webhookMetadata" -}}
metadata:
  name: tidegate
  labels: {{- include "tidegate.labels" . | nindent 4 }}
  # Otherwise AKS rewrites each namespaceSelector, and the next upgrade conflicts with it. No webhook here meets its pods.
  annotations: {admissions.enforcer/disabled: "true"}
{{- end }}

# A restricted sandbox shows that it is locked in by failing to reach this Service, in each family that it has.
{{ include "tidegate.service" (dict "root" . "name" "tidegate-webhook" "component" "operator" "ports" (dict "webhook" 9443) "everyFamily" true) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "tidegate.webhookMetadata" . }}
webhooks:
  {{- include "tidegate.podWebhooks" (dict "root" . "mutating" true) | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "tidegate.webhookMetadata" . }}
webhooks:
  {{- include "tidegate.podWebhooks" (dict "root" .) | nindent 2 }}
  # Other updates do not wait for the operator, so Jobs finish and pods go away while it is down.
  - name: labels.tidegate.dev
    {{- include "tidegate.webhook" . | nindent 4 }}
    failurePolicy: Fail
    objectSelector: {{ include "tidegate.admitted" . }}
    matchConditions:
      - name: labels-changed
        expression: object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({})
      - name: not-only-stopped
        expression: {{ printf "!(%s)" (include "tidegate.onlyStops" .) | quote }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status], scope: Namespaced}
  # It only records who sets the stop label, which must work while the operator is down.
  - name: stops.tidegate.dev
    {{- include "tidegate.webhook" . | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 3
    objectSelector: {{ include "tidegate.admitted" . }}
    matchConditions:
      - name: only-stopped
        expression: {{ include "tidegate.onlyStops" . | quote }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status], scope: Namespaced}
  # A fault that gets past this closes its resource, and shows in its status.
  - name: resources.tidegate.dev
    {{- include "tidegate.webhook" . | nindent 4 }}
    failurePolicy: Ignore
    timeoutSeconds: 10
    rules:
      - apiGroups: [tidegate.dev]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [externalapps, mcpservers, gatedactionpolicies, egresspolicies, clusterexternalapps, clusteractionpolicies]
        scope: "*"
