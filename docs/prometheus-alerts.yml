# Example alerts on miniprof's series. Name this file under rule_files in prometheus.yml.
groups:
  - name: miniprof
    rules:
      # From the totals, so that all the time between scrapes counts. The share of a node that
      # hardly touches DRAM is noise.
      - alert: MiniprofHighRemoteShare
        expr: |
          sum without (event, cpu) (rate(miniprof_events_total{event="remote_dram_loads"}[5m]))
            / (sum without (event, cpu) (rate(miniprof_events_total{event=~"(local|remote)_dram_loads"}[5m])) > 1e5)
            > 0.3
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Node {{ $labels.node }} of {{ $labels.instance }} gets {{ $value | humanizePercentage }} of its DRAM loads from other nodes"
          description: "'miniprofctl procs --node {{ $labels.node }}' names the suspects."

      - alert: MiniprofLowCoverage
        expr: |
          min without (node, socket, cpu) (avg_over_time(miniprof_event_coverage_ratio[5m])) < 0.2
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} counts only {{ $value | humanizePercentage }} of {{ $labels.event }}"
          description: "Too many events take turns, or another tool has the counters. Try 'miniprofctl doctor'."
