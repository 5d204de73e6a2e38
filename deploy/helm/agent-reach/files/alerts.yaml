# Reach is scraped as the job agent-reach, and its etcd as a job whose name ends in reach-etcd.
groups:
  - name: agent-reach
    rules:
      - alert: ReachDown
        expr: absent(up{job="agent-reach"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica of Reach answers."
          runbook_url: docs/runbook.md#reachdown
      - alert: ReachDirectoryStale
        expr: reach_directory_staleness_seconds > 10
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has lost etcd; it misses revocations, and refuses calls at its limit."
          runbook_url: docs/runbook.md#reachdirectorystale
      - alert: ReachStoreUnavailable
        expr: sum by (namespace, reason) (rate(reach_refusals_total{reason=~"store_unavailable|acceptance_unknown"}[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "Calls are refused with {{ $labels.reason }}."
          runbook_url: docs/runbook.md#reachstoreunavailable
      - alert: ReachOverloaded
        expr: sum by (namespace) (rate(reach_refusals_total{reason="overloaded"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Calls are refused because Reach is full."
          runbook_url: docs/runbook.md#reachoverloaded
      - alert: ReachQueueOld
        expr: max by (namespace) (reach_queue_oldest_seconds) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A dispatch has been queued for {{ $value | humanizeDuration }}."
          runbook_url: docs/runbook.md#reachqueueold
      - alert: ReachApprovalWaiting
        expr: max by (namespace) (reach_approval_oldest_seconds) > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An approval request has waited for {{ $value | humanizeDuration }}."
          runbook_url: docs/runbook.md#reachapprovalwaiting
      - alert: ReachApprovalChannelFailing
        expr: max by (namespace) (reach_failing_approval_channels) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Messages to an approval channel keep failing, so approvers may not know of requests."
          runbook_url: docs/runbook.md#reachapprovalchannelfailing
      - alert: ReachUnknownCalls
        expr: sum by (namespace) (increase(reach_calls_ended_total{status="unknown"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Calls ended without Reach knowing whether they had an effect."
          runbook_url: docs/runbook.md#reachunknowncalls
      - alert: ReachBreakerOpen
        expr: max by (namespace) (reach_open_breakers) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Endpoints keep failing, and calls to them are refused."
          runbook_url: docs/runbook.md#reachbreakeropen
      - alert: ReachIndexUnavailable
        expr: reach_index_available == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot route intents."
          runbook_url: docs/runbook.md#reachindexunavailable
      - alert: ReachEtcdQuota
        expr: etcd_mvcc_db_total_size_in_bytes{job=~".*reach-etcd"} / etcd_server_quota_backend_bytes > 0.8
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "etcd has used {{ $value | humanizePercentage }} of its quota."
          runbook_url: docs/runbook.md#reachetcdquota
