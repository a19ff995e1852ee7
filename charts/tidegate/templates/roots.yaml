apiVersion: v1
kind: ConfigMap
{{ include "tidegate.metadata" (list . "tidegate-roots") }}
data:
  upstream.crt: {{ toJson .Values.upstreamCA }}
  parent.crt: {{ toJson ((.Values.parentProxy).ca | default "") }}
  connections.crt: {{ toJson .Values.connectionsCA }}
