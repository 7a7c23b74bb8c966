# For "promtool test rules".
rule_files: [../../docs/prometheus-alerts.yml]
tests:
  - name: only a busy node with a high share
    interval: 1m
    input_series:
      - {series: 'miniprof_events_total{instance="a",node="0",event="local_dram_loads"}', values: 0+60000000x30}
      - {series: 'miniprof_events_total{instance="a",node="0",event="remote_dram_loads"}', values: 0+180000000x30}
      - {series: 'miniprof_events_total{instance="a",node="1",event="local_dram_loads"}', values: 0+180000000x30}
      - {series: 'miniprof_events_total{instance="a",node="1",event="remote_dram_loads"}', values: 0+60000000x30}
      - {series: 'miniprof_events_total{instance="idle",node="0",event="local_dram_loads"}', values: 0+60x30}
      - {series: 'miniprof_events_total{instance="idle",node="0",event="remote_dram_loads"}', values: 0+600x30}
    alert_rule_test:
      - {eval_time: 5m, alertname: MiniprofHighRemoteShare}
      - eval_time: 20m
        alertname: MiniprofHighRemoteShare
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, node: "0"}
            exp_annotations:
              summary: Node 0 of a gets 75% of its DRAM loads from other nodes
              description: "'miniprofctl procs --node 0' names the suspects."
  - name: lasting low coverage, but not rotation or a short loan
    interval: 1m
    input_series:
      - {series: 'miniprof_event_coverage_ratio{instance="a",node="0",event="cycles"}', values: 0.125+0x30}
      - {series: 'miniprof_event_coverage_ratio{instance="a",node="1",event="cycles"}', values: 1+0x30}
      - {series: 'miniprof_event_coverage_ratio{instance="turns",node="0",event="cycles"}', values: 0.25+0x30}
      - {series: 'miniprof_event_coverage_ratio{instance="lent",node="0",event="cycles"}', values: 1+0x12 0+0x17}
    alert_rule_test:
      - eval_time: 20m
        alertname: MiniprofLowCoverage
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, event: cycles}
            exp_annotations:
              summary: a counts only 12.5% of cycles
              description: Too many events take turns, or another tool has the counters. Try 'miniprofctl doctor'.
