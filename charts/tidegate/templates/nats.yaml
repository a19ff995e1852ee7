{{- $own := .Values.nats }}
{{- if not $own.urlSecret.name }}
{{ include "tidegate.service" (dict "root" . "name" "tidegate-nats" "component" "nats" "ports" (dict "nats" 4222)) }}
---
apiVersion: v1
kind: ConfigMap
{{ include "tidegate.metadata" (list . "tidegate-nats") }}
data:
  nats.conf: |
    authorization { user: tidegate, password: $PASSWORD }
    tls { cert_file: "/tls/tls.crt", key_file: "/tls/tls.key" }
---
# One replica, and no storage: NATS carries only wake-ups, and a lost one costs a second.
apiVersion: apps/v1
kind: Deployment
{{ include "tidegate.metadata" (list . "tidegate-nats") }}
spec:
  selector:
    matchLabels: {{ include "tidegate.selector" "nats" }}
  template:
    metadata:
      labels: {{ include "tidegate.selector" "nats" }}
    spec:
      automountServiceAccountToken: false
      {{- include "tidegate.pod" (dict "root" . "own" $own "user" $own.runAsUser) | nindent 6 }}
      containers:
        - name: nats
          image: {{ quote $own.image }}
          command: [nats-server, --config, /etc/nats/nats.conf, --http_port, "8222"]
          env:
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: tidegate-passwords, key: nats}}
          ports: [{name: nats, containerPort: 4222, protocol: TCP}]
          readinessProbe:
            # At the clients' port, each probe would be logged as a failed handshake.
            httpGet: {path: /healthz, port: 8222}
            periodSeconds: 2
          {{- include "tidegate.container" $own | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: config, configMap: {name: tidegate-nats}}
        - {{- include "tidegate.serverTls" "nats" | nindent 10 }}
{{- end }}
