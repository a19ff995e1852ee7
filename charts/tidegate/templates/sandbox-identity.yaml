# A warm pod may be given its user once. It covers unlabelled pods too, or taking the label off would be a way round.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: tidegate-sandbox-identity
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  matchConstraints:
    namespaceSelector: {{ include "tidegate.matchLabels" .Values.sandboxes.namespaceSelector }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/status]}
  validations:
    {{- range list .Values.sandboxes.userAnnotation .Values.sandboxes.sandboxIdAnnotation }}
    - expression: >-
        oldObject.metadata.?annotations[?'{{ . }}'].orValue('') in ['', object.metadata.?annotations[?'{{ . }}'].orValue('')]
      message: the annotation {{ . }} cannot be changed once it is set; create a new pod
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: tidegate-sandbox-identity
  labels: {{- include "tidegate.labels" . | nindent 4 }}
spec:
  policyName: tidegate-sandbox-identity
  validationActions: [Deny]
