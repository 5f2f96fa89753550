apiVersion: 1
providers:
  - name: tcstream
    type: file
    options:
      path: /etc/grafana/dashboards
