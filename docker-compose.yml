# `docker compose up` trains on a generated shop, and `EVENTS=log.csv docker compose up` on your own log.
# See docs/guides/operations.md. These variables go in the environment, or in a file named .env:
#   EVENTS, ITEMS    a log (a file or a folder) and an item file, which user 10001 can read: chmod -R a+rX
#   READ_FLAGS       how to read them, such as --user-column customer. A change imports the whole log again
#   TRAIN_FLAGS      more flags for `dht4rec train`. retrain.sh takes its own as arguments
#   PORT, PROMETHEUS_PORT, GRAFANA_PORT
#   DHT4REC_*        any setting but the model, the store and the address; most are read only from .env.
#                    Set a key before you put a proxy in front
# To serve on an NVIDIA GPU, with the NVIDIA Container Toolkit and a driver for CUDA 13:
#   docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
name: dht4rec

x-dht4rec: &dht4rec
  env_file:
    - path: .env
      required: false
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-shared-settings: &shared-settings
  DHT4REC_MODEL: /models
  DHT4REC_STORE: redis://redis:6379

x-probe: &probe
  interval: 5s
  timeout: 5s
  start_period: 5m

services:
  redis:
    image: redis:8.2.10-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    healthcheck:
      <<: *probe
      # While Redis loads its file, it answers with an error and redis-cli still exits 0.
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
    restart: unless-stopped

  prepare:
    <<: *dht4rec
    build: {context: ., dockerfile: docker/Dockerfile, target: train}
    command: [python, /opt/jobs/prepare.py]
    environment:
      <<: *shared-settings
      EVENTS: ${EVENTS:+/input/events/${EVENTS}}
      ITEMS: ${ITEMS:+/input/items/${ITEMS}}
      READ_FLAGS: ${READ_FLAGS:-}
      TRAIN_FLAGS: ${TRAIN_FLAGS:-}
    volumes:
      - models:/models
      # A file keeps its name, which tells its format. A mount cannot be optional: ./docker stands in, unread.
      - type: bind
        source: ${EVENTS:-./docker}
        target: /input/events/${EVENTS:-none}
        read_only: true
        bind: {create_host_path: false}
      - type: bind
        source: ${ITEMS:-./docker}
        target: /input/items/${ITEMS:-none}
        read_only: true
        bind: {create_host_path: false}
    depends_on:
      redis: {condition: service_healthy}

  service:
    <<: *dht4rec
    build: {context: ., dockerfile: docker/Dockerfile, target: serve}
    command: [dht4rec, serve]
    environment:
      <<: *shared-settings
      DHT4REC_HOST: 0.0.0.0
      DHT4REC_PORT: "8000"
      DHT4REC_WORKERS: ${DHT4REC_WORKERS:-1}
      DHT4REC_API_KEY: ${DHT4REC_API_KEY:-}
      DHT4REC_SERVING_KEY: ${DHT4REC_SERVING_KEY:-}
      # The sites whose pages may call the service, and the proxies in front of it: see docs/reference/access.md.
      DHT4REC_ALLOWED_ORIGINS: ${DHT4REC_ALLOWED_ORIGINS:-}
      DHT4REC_PROXY_HOPS: ${DHT4REC_PROXY_HOPS:-0}
      # The port is published on loopback only. A key, once set, is still required.
      DHT4REC_ALLOW_ANONYMOUS: "true"
    ports:
      - 127.0.0.1:${PORT:-8000}:8000
    volumes:
      - models:/models:ro
    read_only: true
    tmpfs: [/tmp]
    depends_on:
      redis: {condition: service_healthy}
      prepare: {condition: service_completed_successfully}
    stop_grace_period: 30s
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.3
    environment:
      # All that it shows is provisioned, so it needs no login, no password and no volume.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dht4rec.json
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/dht4rec.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/dht4rec.yml:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *probe
      test: [CMD, wget, -q, -Y, "off", -O, /dev/null, "http://127.0.0.1:3000/api/health"]
    depends_on:
      prometheus: {condition: service_healthy}
    restart: unless-stopped

volumes:
  models:
  prometheus:
  redis:
