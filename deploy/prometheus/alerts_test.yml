# Run with "promtool test rules". Each alert must fire just past its threshold, and must not fire
# just short of the threshold or before its delay has passed.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: EdgelinkErrors
    interval: 1m
    input_series:
      - {series: 'edgelink_requests_total{instance="bad", status="302"}', values: 0+989x20}
      - {series: 'edgelink_requests_total{instance="bad", status="503"}', values: 0+11x20}
      - {series: 'edgelink_requests_total{instance="fine", status="404"}', values: 0+991x20}
      - {series: 'edgelink_requests_total{instance="fine", status="503"}', values: 0+9x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkErrors", alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkErrors", alertstate="firing"}
        eval_time: 5m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkErrors", alertstate="firing", severity="page", instance="bad"}'}]

  - name: EdgelinkAPIErrors
    interval: 1m
    input_series:
      - {series: 'edgelink_api_requests_total{instance="bad", status="302"}', values: 0+989x20}
      - {series: 'edgelink_api_requests_total{instance="bad", status="503"}', values: 0+11x20}
      - {series: 'edgelink_api_requests_total{instance="fine", status="404"}', values: 0+991x20}
      - {series: 'edgelink_api_requests_total{instance="fine", status="503"}', values: 0+9x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkAPIErrors", alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkAPIErrors", alertstate="firing"}
        eval_time: 5m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkAPIErrors", alertstate="firing", severity="page", instance="bad"}'}]

  - name: EdgelinkSlow
    interval: 1m
    input_series:
      - {series: 'edgelink_request_duration_seconds_bucket{instance="bad", le="0.1"}', values: 0+985x20}
      - {series: 'edgelink_request_duration_seconds_bucket{instance="bad", le="0.25"}', values: 0+1000x20}
      - {series: 'edgelink_request_duration_seconds_bucket{instance="bad", le="+Inf"}', values: 0+1000x20}
      - {series: 'edgelink_request_duration_seconds_bucket{instance="fine", le="0.1"}', values: 0+995x20}
      - {series: 'edgelink_request_duration_seconds_bucket{instance="fine", le="0.25"}', values: 0+1000x20}
      - {series: 'edgelink_request_duration_seconds_bucket{instance="fine", le="+Inf"}', values: 0+1000x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkSlow", alertstate="firing"}', eval_time: 5m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkSlow", alertstate="firing"}
        eval_time: 8m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkSlow", alertstate="firing", severity="page", instance="bad"}'}]

  - name: EdgelinkLowHitRatio
    interval: 1m
    input_series:
      - {series: 'edgelink_requests_total{instance="bad", tier="hot"}', values: 0+890x20}
      - {series: 'edgelink_requests_total{instance="bad", tier="db"}', values: 0+110x20}
      - {series: 'edgelink_requests_total{instance="fine", tier="redis"}', values: 0+910x20}
      - {series: 'edgelink_requests_total{instance="fine", tier="db"}', values: 0+90x20}
      - {series: 'edgelink_requests_total{instance="fine", tier="bloom"}', values: 0+5000x20}
      - {series: 'edgelink_requests_total{instance="quiet", tier="hot"}', values: 0+1x20}
      - {series: 'edgelink_requests_total{instance="quiet", tier="db"}', values: 0+5x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkLowHitRatio", alertstate="firing"}', eval_time: 10m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkLowHitRatio", alertstate="firing"}
        eval_time: 15m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkLowHitRatio", alertstate="firing", severity="ticket", instance="bad"}'}]

  - name: EdgelinkCodePoolLow
    interval: 1m
    input_series:
      - {series: 'edgelink_code_pool_ratio{domain="bad"}', values: 0.09x20}
      - {series: 'edgelink_code_pool_ratio{domain="fine"}', values: 0.11x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkCodePoolLow", alertstate="firing"}', eval_time: 1m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkCodePoolLow", alertstate="firing"}
        eval_time: 3m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkCodePoolLow", alertstate="firing", severity="ticket", domain="bad"}'}]

  - name: EdgelinkCodeCollisions
    interval: 1m
    input_series:
      - {series: 'edgelink_codes_generated_total{strategy="hash"}', values: 0+10000x20}
      - {series: 'edgelink_code_collisions_total{strategy="hash"}', values: 0+11x20}
      - {series: 'edgelink_codes_generated_total{strategy="random"}', values: 0+10000x20}
      - {series: 'edgelink_code_collisions_total{strategy="random"}', values: 0+9x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkCodeCollisions", alertstate="firing"}', eval_time: 5m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkCodeCollisions", alertstate="firing"}
        eval_time: 7m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkCodeCollisions", alertstate="firing", severity="ticket", strategy="hash"}'}]

  - name: EdgelinkClockSteppedBack
    interval: 1m
    input_series:
      - {series: 'edgelink_clock_steps_back_total{instance="bad"}', values: 0 0 0 1x17}
      - {series: 'edgelink_clock_steps_back_total{instance="restarted"}', values: 4 4 0x18}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkClockSteppedBack", alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkClockSteppedBack", alertstate="firing"}
        eval_time: 3m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkClockSteppedBack", alertstate="firing", severity="ticket", instance="bad"}'}]

  - name: EdgelinkClicksDropped
    interval: 1m
    input_series:
      - {series: 'edgelink_clicks_dropped_total{instance="bad"}', values: 0 0 0 1x17}
      - {series: 'edgelink_clicks_dropped_total{instance="restarted"}', values: 4 4 0x18}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkClicksDropped", alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkClicksDropped", alertstate="firing"}
        eval_time: 3m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkClicksDropped", alertstate="firing", severity="page", instance="bad"}'}]

  - name: EdgelinkDiskFull
    interval: 1m
    input_series:
      - {series: 'edgelink_disk_full{instance="bad"}', values: 0 0 0 1 0x16}
      - {series: 'edgelink_disk_full{instance="fine"}', values: 0x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkDiskFull", alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkDiskFull", alertstate="firing"}
        eval_time: 5m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkDiskFull", alertstate="firing", severity="page", instance="bad"}'}]

  - name: EdgelinkDatabaseUnwritable
    interval: 1m
    input_series:
      - {series: 'edgelink_database_writable{instance="bad"}', values: 1 1 0x18}
      - {series: 'edgelink_database_writable{instance="failover"}', values: 1 1 0 1x17}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkDatabaseUnwritable", alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkDatabaseUnwritable", alertstate="firing"}
        eval_time: 3m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkDatabaseUnwritable", alertstate="firing", severity="page", instance="bad"}'}]

  - name: EdgelinkEdgeSilent
    interval: 1m
    input_series:
      - {series: 'edgelink_edge_live{edge="bad", id="1", instance="a"}', values: 1 1 0x18}
      - {series: 'edgelink_edge_live{edge="fine", id="2", instance="a"}', values: 0x20}
      - {series: 'edgelink_edge_live{edge="fine", id="2", instance="b"}', values: 1x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkEdgeSilent", alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkEdgeSilent", alertstate="firing"}
        eval_time: 4m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkEdgeSilent", alertstate="firing", severity="page", edge="bad", id="1"}'}]

  - name: EdgelinkDown
    interval: 1m
    input_series:
      - {series: 'up{job="edgelink-edge", instance="bad"}', values: 0x20}
      - {series: 'up{job="other", instance="fine"}', values: 0x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkDown", alertstate="firing"}', eval_time: 1m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkDown", alertstate="firing"}
        eval_time: 3m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkDown", alertstate="firing", severity="page", job="edgelink-edge", instance="bad"}'}]

  - name: EdgelinkEdgeBehind
    interval: 1m
    input_series:
      - {series: 'edgelink_change_lag_seconds{instance="bad"}', values: 31x20}
      - {series: 'edgelink_change_lag_seconds{instance="fine"}', values: 29x20}
    promql_expr_test:
      - expr: ALERTS{alertname="EdgelinkEdgeBehind", alertstate="firing"}
        eval_time: 2m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkEdgeBehind", alertstate="firing", severity="page", instance="bad"}'}]

  - name: EdgelinkPurgeLate
    interval: 1m
    input_series:
      - {series: 'edgelink_purge_wait_seconds{domain="bad"}', values: 0+60x20}
      - {series: 'edgelink_purge_wait_seconds{domain="fine"}', values: 5x20}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkPurgeLate", alertstate="firing"}', eval_time: 2m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkPurgeLate", alertstate="firing"}
        eval_time: 3m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkPurgeLate", alertstate="firing", severity="page", domain="bad"}'}]

  - name: EdgelinkReplicaUnused
    interval: 1m
    input_series:
      - {series: 'edgelink_replica_in_use{instance="bad"}', values: 0x20}
      - {series: 'edgelink_replica_in_use{instance="fine"}', values: 0x4 1x15}
    promql_expr_test:
      - {expr: 'ALERTS{alertname="EdgelinkReplicaUnused", alertstate="firing"}', eval_time: 9m, exp_samples: []}
      - expr: ALERTS{alertname="EdgelinkReplicaUnused", alertstate="firing"}
        eval_time: 11m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkReplicaUnused", alertstate="firing", severity="ticket", instance="bad"}'}]

  - name: EdgelinkItemsSetAside
    interval: 1m
    input_series:
      - {series: 'edgelink_quarantined_items{state="postponed"}', values: 1x19 0x40}
      - {series: 'edgelink_quarantined_items{state="kept"}', values: 3x19 4x40}
    promql_expr_test:
      - expr: ALERTS{alertname="EdgelinkItemsSetAside", alertstate="firing"}
        eval_time: 17m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkItemsSetAside", alertstate="firing", severity="ticket", state="postponed"}'}]
      - expr: ALERTS{alertname="EdgelinkItemsSetAside", alertstate="firing"}
        eval_time: 40m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkItemsSetAside", alertstate="firing", severity="ticket", state="kept"}'}]

  - name: EdgelinkCertificateEnding
    interval: 1m
    input_series:
      - {series: 'edgelink_certificate_expiry_timestamp_seconds{instance="bad"}', values: 600000x20}
      - {series: 'edgelink_certificate_expiry_timestamp_seconds{instance="fine"}', values: 700000x20}
    promql_expr_test:
      - expr: ALERTS{alertname="EdgelinkCertificateEnding", alertstate="firing"}
        eval_time: 1m
        exp_samples: [{value: 1, labels: 'ALERTS{alertname="EdgelinkCertificateEnding", alertstate="firing", severity="ticket", instance="bad"}'}]
