groups:
  - name: edgelink
    rules:
      - alert: EdgelinkErrors
        expr: |
          sum by (instance) (rate(edgelink_requests_total{status=~"5.."}[5m]))
            / sum by (instance) (rate(edgelink_requests_total[5m])) > 0.01
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its visitors."
          runbook: |
            An edge answers 503 when it cannot find out about a link. Run `edgelink doctor`.
            If edgelink_breaker_open is 1, bring that backend back. If edgelink_lookups_refused_total
            rises, the database is too slow: bring Redis back, or add a replica.
            If edgelink_requests_total{tier="refused"} rises, the edge is out of CPU: add cores or edges.
            Links with a click limit also need NATS and a control plane.

      - alert: EdgelinkAPIErrors
        expr: |
          sum by (instance) (rate(edgelink_api_requests_total{status=~"5.."}[5m]))
            / sum by (instance) (rate(edgelink_api_requests_total[5m])) > 0.01
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "The API on {{ $labels.instance }} fails {{ $value | humanizePercentage }} of its calls."
          runbook: |
            Visitors are not affected, but takedowns may be. The control plane's log has the cause,
            which is mostly the database: see that it runs, and has connections and disk left.

      - alert: EdgelinkSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(edgelink_request_duration_seconds_bucket[5m]))) > 0.1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The slowest hundredth of visitors wait {{ $value | humanizeDuration }} at {{ $labels.instance }}."
          runbook: |
            Look at the latency by tier. If only redis or db is slow, look at that server and the way to it.
            If all tiers are, the edge lacks CPU: add one.

      - alert: EdgelinkLowHitRatio
        expr: |
          sum by (instance) (rate(edgelink_requests_total{tier=~"hot|cache|memory|redis"}[5m]))
            / (sum by (instance) (rate(edgelink_requests_total{tier=~"hot|cache|memory|redis|db"}[5m])) > 1) < 0.9
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} finds only {{ $value | humanizePercentage }} of its links in a cache."
          runbook: |
            The database is answering the rest. After Redis was emptied, this passes by itself.
            Otherwise see that Redis is reached and is not evicting: raise its maxmemory, or the edges' --memory-mb.

      - alert: EdgelinkCodePoolLow
        expr: max by (domain) (edgelink_code_pool_ratio) < 0.1
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "The pool of random codes for {{ $labels.domain }} is nearly empty."
          runbook: |
            Links are still made, with codes that are drawn on the spot. See that Redis is up.
            If it is, the codes of this length are running out: `edgelink domains edit DOMAIN --length N`.

      - alert: EdgelinkCodeCollisions
        expr: |
          sum by (strategy) (rate(edgelink_code_collisions_total[5m]))
            / sum by (strategy) (rate(edgelink_codes_generated_total[5m])) > 0.001
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.strategy }} codes are in use already."
          runbook: |
            No link gets another's code, but each collision costs a commit. Make the codes longer with
            `edgelink domains edit DOMAIN --length N`. After a restore, see that `edgelink restore` was run.

      - alert: EdgelinkClockSteppedBack
        expr: increase(edgelink_clock_steps_back_total[15m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: "The clock of {{ $labels.instance }} was set back."
          runbook: |
            No code is given twice, but links may have outlived their expiry by that much, and clicks are misdated.
            Have NTP slew the clock and not step it, and look for a second program that sets it.

      - alert: EdgelinkEdgeSilent
        expr: max by (edge, id) (edgelink_edge_live) == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The edge {{ $labels.edge }} is silent, so no receipt is confirmed."
          runbook: |
            It may be serving links that have been taken down: take it out of the load balancer.
            Start it, or mend its way to NATS. If all edges are silent, NATS is down.
            If it is gone for good, run `edgelink edges remove ID`.

      - alert: EdgelinkClicksDropped
        expr: increase(edgelink_clicks_dropped_total[15m]) > 0
        labels: {severity: page}
        annotations:
          summary: "The spool or the disk of {{ $labels.instance }} is full, and clicks are being lost."
          runbook: |
            If edgelink_disk_full is 1, make room on the disk. Otherwise the spool has reached its size.
            Clicks wait there until NATS, a control plane and the database all work: run `edgelink doctor`.
            To last longer meanwhile, restart the edge with a larger --spool-mb.

      - alert: EdgelinkDiskFull
        expr: max_over_time(edgelink_disk_full[5m]) == 1
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot write its access log, so clicks are being lost."
          runbook: |
            It still redirects. Make room on the disk of its --data folder, and leave the files in that folder alone.
            Counting goes on by itself. If there is room, look for a quota or a file system that has become read-only.

      - alert: EdgelinkDatabaseUnwritable
        expr: edgelink_database_writable == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot write to the database, so no link can be made or taken down."
          runbook: |
            Edges serve what they hold, and keep their clicks. `edgelink doctor` names the cause: the database is down,
            its disk is full, or it is read-only, as a replica is after a failover.

      - alert: EdgelinkDown
        expr: up{job=~"edgelink.*"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics, so no other alert can speak for it."
          runbook: |
            See that the program runs, and that Prometheus sends its --metrics-token.
            An nginx without its agent serves only plain links, and hears of no change.

      - alert: EdgelinkEdgeBehind
        expr: edgelink_change_lag_seconds > 30
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} has not been up to date for {{ $value | humanizeDuration }}."
          runbook: |
            It serves what it holds, and 503 for unknown codes, until --max-stale has passed.
            Its log has the cause: the database cannot be reached, or the edge must be upgraded.

      - alert: EdgelinkPurgeLate
        expr: max by (domain) (edgelink_purge_wait_seconds) > 120
        labels: {severity: page}
        annotations:
          summary: "The CDN of {{ $labels.domain }} has not been purged for {{ $value | humanizeDuration }}."
          runbook: |
            Its copies still run out by themselves. `edgelink cdn show DOMAIN` has the provider's last answer.
            Mostly the token has run out: give the account again with `edgelink cdn set`.

      - alert: EdgelinkReplicaUnused
        expr: edgelink_replica_in_use == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} reads statistics from the primary."
          runbook: |
            The replica is down, or over 5 s behind. Answers are still right. Look at SHOW REPLICA STATUS there.

      - alert: EdgelinkItemsSetAside
        expr: |
          max by (state) (edgelink_quarantined_items{state="postponed"}) > 0
            or max by (state) (edgelink_quarantined_items{state="kept"})
              > min by (state) (min_over_time(edgelink_quarantined_items{state="kept"}[1d]))
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Background work has set {{ $value }} items aside ({{ $labels.state }})."
          runbook: |
            All other work goes on. `edgelink doctor` names the queues, and the control planes' logs have each cause
            under "an item is set aside". If the cause is data of a later release, upgrade the control planes.

      - alert: EdgelinkCertificateEnding
        expr: edgelink_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: ticket}
        annotations:
          summary: "A certificate of {{ $labels.instance }} ends within a week."
          runbook: |
            Put the new one in its --tls-dir. It is in use a second later.
            A certificate whose file has been removed stays until the edge is restarted.
