global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# Alerts show in Prometheus and on the dashboard. To be woken by them, name your Alertmanager:
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["127.0.0.1:9093"]

scrape_configs:
  # One job for each installation, with a name that starts with "tcstream". List all of its nodes.
  - job_name: tcstream
    static_configs:
      - targets: ["127.0.0.1:8025"]
