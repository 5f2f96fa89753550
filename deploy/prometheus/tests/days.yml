# promtool test rules deploy/prometheus/tests/*.yml
rule_files: [../alerts.yml]
evaluation_interval: 1h

tests:
  - name: mail on any node ends the silence
    interval: 1h
    input_series:
      - { series: 'tcstream_last_received_timestamp_seconds{job="tcstream", instance="a"}', values: 60x40 }
      - { series: 'tcstream_last_received_timestamp_seconds{job="tcstream", instance="b"}', values: 60 60 7200x40 }
      - { series: 'process_start_time_seconds{job="tcstream", instance="a"}', values: 0x40 }
    alert_rule_test:
      - { eval_time: 25h, alertname: TcstreamNoMail, exp_alerts: [] }
      - eval_time: 27h
        alertname: TcstreamNoMail
        exp_alerts:
          - exp_labels: { job: tcstream, severity: warning }
            exp_annotations: { summary: "No mail has come in for a day." }

  - name: a new installation gets a day for its first mail
    interval: 1h
    input_series:
      - { series: 'tcstream_last_received_timestamp_seconds{job="tcstream", instance="a"}', values: 0x40 }
      - { series: 'process_start_time_seconds{job="tcstream", instance="a"}', values: 10800x40 }
    alert_rule_test:
      - { eval_time: 26h, alertname: TcstreamNoMail, exp_alerts: [] }
      - eval_time: 28h
        alertname: TcstreamNoMail
        exp_alerts:
          - exp_labels: { job: tcstream, severity: warning }
            exp_annotations: { summary: "No mail has come in for a day." }
