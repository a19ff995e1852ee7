{{/* Takes the operation and the resources. Defaults are written out, or Argo CD would see them as a difference. */}}
{{- define "tidegate.podConstraints" -}}
matchPolicy: Equivalent
namespaceSelector: {}
resourceRules:
  - {apiGroups: [""], apiVersions: [v1], operations: [{{ first . }}], resources: {{ toJson (rest .) }}, scope: "*"}
{{- end }}

{{- $sandboxes := .Values.sandboxes }}
{{- $labels := include "tidegate.labelMap" $sandboxes.podSelector | fromJson }}
# The API server enforces these by itself, so they hold while the operator is down, and in a namespace that is disabled.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tidegate-sandbox-identity
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  matchConstraints:
    objectSelector: {{ include "tidegate.admitted" . }}
    {{- include "tidegate.podConstraints" (list "UPDATE" "pods" "pods/status") | nindent 4 }}
  validations:
    {{- range list $sandboxes.userAnnotation $sandboxes.sandboxIdAnnotation }}
    - expression: >-
        oldObject.metadata.?annotations[?'{{ . }}'].orValue('') in ['', object.metadata.?annotations[?'{{ . }}'].orValue('')]
      message: the annotation {{ . }} cannot be changed once it is set; create a new pod
    {{- end }}
    {{- range concat (keys $labels | sortAlpha) (list "tidegate.dev/mode" "tidegate.dev/ca") }}
    - expression: oldObject.metadata.?labels[?'{{ . }}'] == object.metadata.?labels[?'{{ . }}']
      message: the label {{ . }} cannot be changed once the pod exists; create a new pod
    {{- end }}
    - expression: >-
        !has(oldObject.spec.initContainers) || oldObject.spec.initContainers.all(old,
        !(old.name in ['tidegate-init', 'tidegate-sidecar']) ||
        object.spec.initContainers.exists(new, new.name == old.name && new.image == old.image))
      message: the images of tidegate-init and tidegate-sidecar cannot be changed; create a new pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tidegate-sandbox-label
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {{ toJson $labels }}
    {{- include "tidegate.podConstraints" (list "UPDATE" "pods" "pods/status") | nindent 4 }}
  validations:
    {{- range $key, $value := $labels }}
    - expression: oldObject.metadata.?labels[?'{{ $key }}'] == optional.of('{{ $value }}')
      message: a pod that exists cannot be given a firewall; create it with the label {{ $key }}
    {{- end }}
{{- range list "identity" "label" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tidegate-sandbox-{{ . }}
  labels: {{- include "tidegate.labels" $ | nindent 4 }}
spec:
  policyName: tidegate-sandbox-{{ . }}
  validationActions: [Deny]
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tidegate-sandbox-namespace
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  matchConstraints:
    objectSelector:
      matchLabels: {{ toJson $labels }}
    {{- include "tidegate.podConstraints" (list "CREATE" "pods") | nindent 4 }}
  validations:
    - expression: "false"
      reason: Forbidden
      message: >-
        the namespace is not enabled, so the pod would run unconfined; label the namespace
        {{ replace "," " " $sandboxes.namespaceSelector }}, or take {{ $sandboxes.podSelector }} off the pod
{{- /* A selector cannot say "lacks any of these", so each label has a binding. */}}
{{- range $index, $label := splitList "," $sandboxes.namespaceSelector }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tidegate-sandbox-namespace-{{ $index }}
  labels: {{- include "tidegate.labels" $ | nindent 4 }}
spec:
  policyName: tidegate-sandbox-namespace
  validationActions: [Deny]
  matchResources:
    matchPolicy: Equivalent
    objectSelector: {}
    namespaceSelector:
      matchExpressions:
        - {key: {{ splitList "=" $label | first | quote }}, operator: NotIn, values: [{{ splitList "=" $label | last | quote }}]}
{{- end }}
