# For `promtool test rules`. Ten images a second, with one fault in each case.
rule_files: [../../deploy/alerts.yaml]
tests:
  - name: a healthy service raises nothing, whatever its callers get wrong
    interval: 1m
    input_series:
      - {series: 'up{job="wingice"}', values: 1x90}
      - {series: 'wingice_requests_total{route="Segment", status="200"}', values: 0+600x90}
      - {series: 'wingice_requests_total{route="Segment", status="422"}', values: 0+600x90}
      - {series: 'wingice_request_seconds_bucket{route="Segment", le="0.4"}', values: 0+600x90}
      - {series: 'wingice_request_seconds_bucket{route="Segment", le="+Inf"}', values: 0+600x90}
      - {series: wingice_pending_pictures, values: 2x90}
      - {series: wingice_key_file_valid, values: 1x90}
      - {series: wingice_record_up, values: 1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="wingice"}', values: 0x90}
      - {series: 'wingice_requests_total{route="/v1/ice/segment", status="200"}', values: 0+588x90}
      - {series: 'wingice_requests_total{route="SegmentStream", status="503"}', values: 0+12x90}
      - {series: 'wingice_request_seconds_bucket{route="Segment", le="0.4"}', values: 0+588x90}
      - {series: 'wingice_request_seconds_bucket{route="Segment", le="1"}', values: 0+600x90}
      - {series: 'wingice_request_seconds_bucket{route="Segment", le="+Inf"}', values: 0+600x90}
      - {series: wingice_assessments_total, values: 0+600x90}
      - {series: 'wingice_partial_replies_total{missing="severity"}', values: 0+6x90}
      - {series: wingice_pending_pictures, values: 40x90}
      - {series: wingice_key_file_valid, values: 0x90}
      - {series: wingice_record_up, values: 0x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="WingiceDown"}', value: 1}
          - {labels: '{alertname="WingiceFailingFast"}', value: 1}
          - {labels: '{alertname="WingiceFailingSlowly"}', value: 1}
          - {labels: '{alertname="WingiceModelMissing"}', value: 1}
          - {labels: '{alertname="WingiceSlow"}', value: 1}
          - {labels: '{alertname="WingiceQueueFilling"}', value: 1}
          - {labels: '{alertname="WingiceKeyFileInvalid"}', value: 1}
          - {labels: '{alertname="WingiceRecordDown"}', value: 1}
