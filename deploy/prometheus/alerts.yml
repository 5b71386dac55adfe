# For daemons that are scraped as the job "halfturn". docs/operations.md says what to do about each.
# A detector that is silent raises none, since that is usual between scans.
groups:
  - name: halfturn
    rules:
      - alert: HalfturnDown
        expr: up{job="halfturn"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: HalfturnRestarting
        expr: changes(halfturn_start_timestamp_seconds[15m]) >= 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 15 minutes."

      - alert: HalfturnSourceDisconnected
        expr: halfturn_source_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No sender is connected to {{ $labels.source }}."

      - alert: HalfturnNotReady
        expr: halfturn_ready == 0 and rate(halfturn_frames_received_total[1m]) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Frames arrive at {{ $labels.instance }}, but nothing can be reconstructed."

      - alert: HalfturnDiscardingFrames
        expr: increase(halfturn_frames_discarded_total{reason!="duplicate"}[2m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Frames are being discarded as {{ $labels.reason }}."

      - alert: HalfturnMissingFrames
        expr: delta(halfturn_frames_missing[2m]) > 0.01 * increase(halfturn_frames_received_total[2m])
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the frames do not reach {{ $labels.instance }}."

      - alert: HalfturnRecordingFailed
        expr: increase(halfturn_recording_failures_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A recording has failed, or could not start."

      - alert: HalfturnRecordingIncomplete
        expr: increase(halfturn_recording_dropped_frames_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The disk is too slow, and a recording lacks frames."

      - alert: HalfturnEventLogFailing
        expr: halfturn_event_log_failing == 1
        labels: {severity: critical}
        annotations:
          summary: "Events cannot be written to disk."

      - alert: HalfturnMonitorSkipping
        expr: rate(halfturn_monitor_skipped_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The monitor {{ $labels.monitor }} cannot keep up with the half-turns."

      - alert: HalfturnSlowSlices
        expr: histogram_quantile(0.9, rate(halfturn_slice_latency_seconds_bucket[2m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the watched slices are over a second old."
