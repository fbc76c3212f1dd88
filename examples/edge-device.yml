# A device with little flash, on a metered link that comes and goes.

name: ${DEVICE_ID:edge-1}

spool:
  path: /var/lib/holdfast
  max_size: 64MiB
  # After weeks offline, the newest events matter most. What is dropped is recorded as a gap.
  when_full: drop_oldest
  # Fewer commits spare the flash. Lines that were not committed are read again after a power cut.
  # An alarm may wait this long too.
  flush_interval: 10s
  classes:
    # Sent first, and never dropped.
    alarm: {priority: 1, reserve: 4MiB}
    # Sent when nothing else waits, and dropped first.
    debug: {priority: 9, when_full: drop_oldest, max_size: 30%}

inputs:
  - type: filestream
    id: app
    paths: ["/var/log/app/*.log*"]
  # The agent's own figures, for a fleet that cannot be scraped.
  - type: heartbeat
    period: 15m

routes:
  - {match: app, when.regexp.message: '^(ALARM|FATAL)\b', class: alarm, to: [central]}
  - {match: app, when.regexp.message: '^DEBUG\b', class: debug, to: [central]}
  - {match: "**", to: [central]}

uplinks:
  # The SIM's plan, which renews on the 17th. Only alarms may use its last 5 MB.
  cell: {bandwidth: 16KiB/s, budget: 200MB/month, renews_on: 17, reserve: {alarm: 5MB}}

outputs:
  - type: http
    id: central
    url: https://logs.example/in
    compression: zstd
    uplink: cell
