# The whole stack on one machine, for trying a cluster out: two replicas, their stores, traces and dashboards.
# docs/deploy.md has the commands. Ports are published on loopback only.
name: agent-reach

x-reach: &reach
  build: { context: ../.., dockerfile: deploy/Dockerfile }
  environment:
    REACH_ADMIN_TOKEN: ${REACH_ADMIN_TOKEN:?set it to the output of openssl rand -hex 24}
    REACH_SECRET_KEY_FILE: /run/reach/secret.key
    REACH_PREVIOUS_SECRET_KEY: ${REACH_PREVIOUS_SECRET_KEY:-}
    # For callbacks from other containers. With no public_url, the agent card names the address that its reader used.
    REACH_INTERNAL_URL: http://reach:7400
    REACH_ETCD_URLS: http://etcd:2379
    REACH_POSTGRES_URL: postgres://reach:${POSTGRES_PASSWORD:?set it to the output of openssl rand -hex 24}@postgres/reach
    REACH_QDRANT_URL: http://qdrant:6333
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  depends_on:
    secret-key: { condition: service_completed_successfully }
    etcd: { condition: service_healthy }
    postgres: { condition: service_healthy }
    qdrant: { condition: service_started }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:7400/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
    interval: 5s
    start_period: 5m
  # On the default network, the name reach leads to either replica.
  networks: { default: { aliases: [reach] }, stores: {} }
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  # Above shutdown.grace_seconds, the longest that a stopping replica waits for running calls.
  stop_grace_period: 320s

services:
  reach-a:
    <<: *reach
    ports: ["127.0.0.1:7400:7400"]
    volumes: ["reach-a:/var/lib/reach", "secret-key:/run/reach:ro"]

  reach-b:
    <<: *reach
    ports: ["127.0.0.1:7401:7400"]
    volumes: ["reach-b:/var/lib/reach", "secret-key:/run/reach:ro"]

  # Makes the key that seals the secrets in etcd, once. It is as needed for a restore as the stores' volumes are.
  secret-key:
    build: { context: ../.., dockerfile: deploy/Dockerfile }
    entrypoint: [sh, -ec, "test -s secret.key || { umask 077; head -c 48 /dev/urandom | base64 > secret.key; sync; }"]
    network_mode: none
    volumes: ["secret-key:/var/lib/reach"]

  etcd:
    build:
      dockerfile_inline: |
        FROM debian:trixie-slim
        RUN apt-get update && apt-get install -y --no-install-recommends etcd-server etcd-client
    command:
      - etcd
      - --data-dir=/data/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
    healthcheck: { test: [CMD, etcdctl, endpoint, health], interval: 5s }
    networks: [stores]
    volumes: ["etcd:/data"]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: reach
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck: { test: [CMD, pg_isready, -h, 127.0.0.1, -U, reach], interval: 5s }
    networks: [stores]
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

  qdrant:
    image: qdrant/qdrant:v1.15.5
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
    networks: [stores]
    volumes: ["qdrant:/qdrant/storage"]
    restart: unless-stopped

  jaeger:
    image: jaegertracing/all-in-one:1.72.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    networks: [default, stores]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/agent-reach/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/agent-reach.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ../helm/agent-reach/files/dashboard.json:/etc/grafana/agent-reach.json:ro

networks:
  # etcd and Qdrant ask for no password here, so keep your agents and tools on the default network.
  stores: { internal: true }

volumes: { reach-a: {}, reach-b: {}, secret-key: {}, etcd: {}, postgres: {}, qdrant: {} }
