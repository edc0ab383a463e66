# Example Prometheus rules for `loopwatch --metrics`. Tune the figures to your latency budget.
groups:
  - name: loopwatch
    rules:
      - alert: EventLoopStuck
        expr: loopwatch_open_stall_seconds > 10
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.comm }} has been stalled for {{ $value | humanizeDuration }}"

      - alert: EventLoopOftenStalled
        expr: >-
          sum without (cause) (rate(loopwatch_stall_seconds_total[5m]))
          / (loopwatch_loops > 0) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.comm }} is stalled {{ $value | humanizePercentage }} of the time"

      - alert: EventLoopSlowIterations
        expr: histogram_quantile(0.99, rate(loopwatch_iteration_seconds_bucket[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The p99 iteration of {{ $labels.comm }} is {{ $value | humanizeDuration }}"

      - alert: LoopwatchLosingData
        expr: increase(loopwatch_lost_total[15m]) > 0
        labels:
          severity: info
        annotations:
          summary: "loopwatch is dropping {{ $labels.kind }}"
