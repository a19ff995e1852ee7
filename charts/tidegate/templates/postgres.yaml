{{- $own := .Values.postgresql }}
{{- if not $own.urlSecret.name }}
{{ include "tidegate.service" (dict "root" . "name" "tidegate-postgres" "component" "postgres" "ports" (dict "postgres" 5432)) }}
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "tidegate.metadata" (list . "tidegate-postgres") }}
spec:
  serviceName: tidegate-postgres
  selector:
    matchLabels: {{ include "tidegate.selector" "postgres" }}
  template:
    metadata:
      # Without the chart's version, so that an upgrade does not restart it under parked requests.
      labels: {{ include "tidegate.selector" "postgres" }}
    spec:
      automountServiceAccountToken: false
      {{- include "tidegate.pod" (dict "root" . "own" $own "user" $own.runAsUser) | nindent 6 }}
      containers:
        - name: postgres
          image: {{ quote $own.image }}
          # The password is set at every start, so the data survives the loss of its Secret. The superuser has no password.
          command:
            - sh
            - -ec
            - |
              # After a crash the lock file names process 1, which is this shell and no other server.
              export PG_GRANDPARENT_PID=1
              run() { postgres --single -D "$1" -c exit_on_error=on -c log_min_error_statement=panic postgres >/dev/null; }
              if [ ! -d "$PGDATA" ]; then
                rm -rf "$PGDATA.new"
                initdb -D "$PGDATA.new" -U postgres -E UTF8 --locale=C --auth-local=peer --auth-host=reject
                echo 'host tidegate tidegate all scram-sha-256' >>"$PGDATA.new/pg_hba.conf"
                printf '%s\n' 'create role tidegate login' 'create database tidegate owner tidegate' | run "$PGDATA.new"
                mv "$PGDATA.new" "$PGDATA"
              fi
              chmod 700 "$PGDATA"
              echo "alter role tidegate password '$PASSWORD'" | run "$PGDATA"
              # The replicas of 0.1.0 speak no TLS, so the one start that follows that version's lets them finish.
              # That version goes by pg_hba.conf, which therefore stays as it is for a rollback.
              clients=hostssl
              if [ -f "$PGDATA/postmaster.opts" ] && ! grep -q ssl=on "$PGDATA/postmaster.opts"; then clients=host; fi
              printf '%s\n' 'local all all peer' "$clients tidegate tidegate all scram-sha-256" >"$PGDATA/clients.conf"
              exec postgres -h '*' -k /tmp -c hba_file="$PGDATA/clients.conf" -c max_connections=300 -c ssl=on -c ssl_cert_file=/tls/tls.crt -c ssl_key_file=/tls/tls.key
          env:
            - {name: PGDATA, value: /data/postgres}
            - {name: PGHOST, value: /tmp}
            - name: PASSWORD
              valueFrom: {secretKeyRef: {name: tidegate-passwords, key: postgres}}
          ports: [{name: postgres, containerPort: 5432, protocol: TCP}]
          readinessProbe:
            exec: {command: [pg_isready, -q, -U, postgres]}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # On SIGTERM it would wait for every client to leave.
            preStop: {exec: {command: [sh, -c, kill -INT 1]}}
          {{- include "tidegate.container" $own | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {{- include "tidegate.serverTls" "postgres" | nindent 10 }}
  # Kubernetes keeps the claim when the StatefulSet is deleted.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ quote $own.storage.size }}}}
{{- end }}
