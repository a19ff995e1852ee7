# A Prometheus rule file. The chart wraps it in a PrometheusRule.
groups:
  - name: tidegate
    rules:
      - alert: TidegateDataPlaneDown
        expr: absent(tidegate_ready == 1 and tidegate_sandboxes)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No data plane is ready, so sandboxes have no egress.
          description: GET /readyz on port 8081 of a data-plane pod says what it waits for.
      - alert: TidegateNoLeader
        expr: absent(tidegate_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator leads, so changes to resources are not applied.
          description: Look at the Lease tidegate-operator and at the operators' logs.
      - alert: TidegateInternalErrors
        expr: sum(increase(tidegate_requests_total{reason="internal_error"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The gate keeps refusing requests because it fails itself.
          description: Look for gate_failed and database_error in the data plane's log.
      - alert: TidegateWatchStale
        expr: max by (instance, resource) (tidegate_watch_stale_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost its watch on {{ $labels.resource }}."
          description: The replica is not ready until it reaches the Kubernetes API server again.
      - alert: TidegateDatabaseErrors
        expr: sum(increase(tidegate_failures_total{event="database_error"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: PostgreSQL keeps failing.
          description: Requests that need no approval still pass. Approvals, audit and notifications wait.
      - alert: TidegateAddressContested
        expr: sum by (event) (increase(tidegate_failures_total{event=~"address_contested|identity_changed"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A sandbox is refused because its identity is in doubt.
          description: "The log event {{ $labels.event }} names the pods."
      - alert: TidegateAuditDropped
        expr: sum by (reason) (increase(tidegate_audit_dropped_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Audit records were dropped ({{ $labels.reason }})."
          description: The log event audit_dropped names the sandbox. The log still has each request.
      - alert: TidegateNotificationsFailing
        expr: |
          sum by (kind) (increase(tidegate_notifications_total{owner="platform", event!="notification_sent"}[10m])) > 0
          unless sum by (kind) (increase(tidegate_notifications_total{owner="platform", event="notification_sent"}[10m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The platform's {{ $labels.kind }} notifications fail."
          description: The log event notification_failed, and an Event on the channel's Secret, say why.
      - alert: TidegateTokenFailures
        expr: sum by (event) (increase(tidegate_token_failures_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Tokens cannot be renewed.
          description: "The log event {{ $labels.event }} names the target and the cause."
      - alert: TidegateApprovalsExpiring
        expr: |
          sum(increase(tidegate_approval_decisions_total{via="TIMEOUT"}[1h])) >= 10
          > sum(increase(tidegate_approval_decisions_total{via="USER"}[1h]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More approvals expire than people decide.
          description: Check that notifications reach the approvers, or relax the policies with tidegate suggest.
      - alert: TidegateConfigurationUnpublished
        expr: max(tidegate_configuration_unpublished) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The operator cannot write compiled configuration, so the data plane serves an old one.
          description: The status of the namespace's resources says why.
      - alert: TidegateConfigurationFaults
        expr: sum(tidegate_configuration_faults{severity!="notice"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Some resources are closed because they are invalid or wait for another.
          description: kubectl get tidegate -A shows which.
      - alert: TidegateCAExpiring
        expr: min(tidegate_ca_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The CA ends in under 14 days.
          description: Run tidegate ca rotate, or renew the Secret that holds your own CA.
      - alert: TidegateCAEnding
        expr: min(tidegate_ca_expiry_timestamp_seconds) - time() < 2 * 86400
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The CA ends in under two days. After that, every intercepted request fails.
          description: Run tidegate ca rotate, or renew the Secret that holds your own CA.
      - alert: TidegateDataPlaneSlow
        expr: nodejs_eventloop_lag_p99_seconds > 0.25 and tidegate_sandboxes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} delays requests by over 250 ms."
          description: A data plane uses one core. Add replicas, or raise its CPU request.
