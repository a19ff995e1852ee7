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
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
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
        !has(oldObject.spec.initContainers) || oldObject.spec.initContainers[0].image == object.spec.initContainers[0].image
      message: the image of tidegate-init cannot be changed; create a new pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tidegate-sandbox-label
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {{ include "tidegate.labelMap" $sandboxes.namespaceSelector }}
    objectSelector:
      matchLabels: {{ toJson $labels }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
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
