# The objectives: 99.9% of images are answered in full, and 99% within 400 ms.
groups:
  - name: wingice
    rules:
      - record: wingice:images:rate5m
        expr: sum by (status) (rate(wingice_requests_total{route=~"/v1/ice/segment|/v2/.*/infer|Segment|SegmentStream"}[5m]))
      - record: wingice:failed_share:rate5m
        expr: sum(wingice:images:rate5m{status=~"5.."}) / sum(wingice:images:rate5m)

      - alert: WingiceDown
        expr: absent(up{job="wingice"} == 1)
        for: 1m
        labels: {severity: page}
        annotations:
          summary: No gateway answers, so no camera is being watched.
      - alert: WingiceFailingFast
        expr: wingice:failed_share:rate5m > 14.4 * 0.001
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of images fail or are refused: a month's error budget in two days."
      - alert: WingiceFailingSlowly
        expr: wingice:failed_share:rate5m > 0.001
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: More than 0.1% of images have failed or been refused for an hour.
      - alert: WingiceModelMissing
        # A partial result has status 200, so the rules above do not see it.
        expr: >
          sum by (missing) (rate(wingice_partial_replies_total[5m]))
          / scalar(sum(rate(wingice_assessments_total[5m]))) > 0.001
        for: 6m
        labels: {severity: page}
        annotations:
          summary: Results lack their {{ $labels.missing }} part.
      - alert: WingiceSlow
        expr: >
          histogram_quantile(0.99, sum by (le) (
            rate(wingice_request_seconds_bucket{route=~"/v1/ice/segment|/v2/.*/infer|Segment|SegmentStream"}[5m]))) > 0.4
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: More than 1% of images take over 400 ms. Add segmentation replicas.
      - alert: WingiceQueueFilling
        expr: avg_over_time(wingice_pending_pictures[5m]) > 32
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: The queue of {{ $labels.instance }} is more than half full, and will soon refuse images.
      - alert: WingiceKeyFileInvalid
        expr: wingice_key_file_valid == 0
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.instance }} cannot read its key file, so new keys are refused. See its log."
      - alert: WingiceRecordDown
        expr: wingice_record_up == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot write the record. Events wait on its volume: do not scale it away."
