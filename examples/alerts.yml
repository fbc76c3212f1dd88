# Prometheus rules for agents that set `monitoring.host`, scraped as the job "holdfast".
groups:
  - name: holdfast
    rules:
      - alert: HoldfastDown
        expr: up{job="holdfast"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: HoldfastDeliveryStalled
        expr: >
          holdfast_output_waiting_events > 0
          and increase(holdfast_output_delivered_events_total[15m]) == 0
          and holdfast_output_configured == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.output }} on {{ $labels.instance }} delivers nothing"
          description: Events wait in the spool. `holdfast status` shows the last error.

      - alert: HoldfastSpoolFilling
        expr: holdfast_spool_used_bytes / holdfast_spool_max_bytes > 0.75
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The spool on {{ $labels.instance }} is {{ $value | humanizePercentage }} full"

      - alert: HoldfastIntakePaused
        expr: holdfast_spool_full == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The spool on {{ $labels.instance }} is full"
          description: Nothing is read, so logs that rotate away meanwhile are lost.

      - alert: HoldfastRetentionOutgrowsQuota
        expr: holdfast_spool_full_timestamp_seconds - time() < 14 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Retained events fill the spool on {{ $labels.instance }} within two weeks"
          description: Raise spool.max_size, or release a hold.

      - alert: HoldfastGap
        expr: increase(holdfast_spool_gaps_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lost events"
          description: "`holdfast status` shows the range and the cause."

      - alert: HoldfastDeadLetters
        expr: holdfast_output_dead_letters > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.output }} on {{ $labels.instance }} refused {{ $value }} events"
          description: "`holdfast cat --dead` gives the reasons."

      - alert: HoldfastOutputRemoved
        expr: holdfast_output_waiting_events > 0 and holdfast_output_configured == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.output }} on {{ $labels.instance }} is owed events but not configured"
          description: Run `holdfast cursor move` or `holdfast cursor drop`.

      - alert: HoldfastDeviceSilent
        expr: holdfast_device_silent == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not heard from {{ $labels.device }} within expect_every"
          description: "`holdfast devices` shows when it was last seen, and what it had waiting."

      - alert: HoldfastDeviceGap
        expr: delta(holdfast_device_gaps[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} lost events that were meant for {{ $labels.instance }}"
          description: "`holdfast devices --json` shows the class and the range."
