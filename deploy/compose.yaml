# tcstream, Redis, Prometheus and Grafana beside a mail server on one Linux host. See docs/deployment.md.
name: tcstream

# Every service listens on the host's loopback alone, where the mail server finds tcstream and is found by it.
x-service: &service
  network_mode: host
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # unlike the default, it rotates

services:
  tcstream:
    <<: *service
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    init: true
    read_only: true
    tmpfs: [/tmp]
    stop_grace_period: 30s
    depends_on: [redis]
    volumes:
      - ./tcstream.toml:/etc/tcstream/tcstream.toml:ro
      - tcstream:/var/lib/tcstream

  redis:
    <<: *service
    image: redis:7.4-alpine
    user: redis
    # An entry is on disk before XADD returns, and is never evicted.
    command: redis-server --bind 127.0.0.1 --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - redis:/data

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --web.listen-address=127.0.0.1:9090
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    depends_on: [prometheus]
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's admin}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tcstream.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  tcstream:
  redis:
  prometheus:
  grafana:
