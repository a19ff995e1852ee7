apiVersion: v1
kind: ConfigMap
{{ include "tidegate.metadata" (list . "tidegate-roots") }}
data:
  upstream.crt: {{ toJson .Values.upstreamCA }}
  connections.crt: {{ toJson .Values.connectionsCA }}
