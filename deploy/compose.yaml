# See docs/deployment.md. The passwords come from deploy/.env, and MODEL_DIR may name a model directory.
name: wingice

x-restricted: &restricted
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: ["/tmp:exec"] # TorchServe unpacks a native library there
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [back-ends]

x-own-model: &own-model
  environment:
    WINGICE_MODEL_DIR: ${MODEL_DIR:+/models/own}
  volumes:
    - ${MODEL_DIR:-../model_store}:/models/own:ro

services:
  gateway:
    <<: *restricted
    image: wingice:0.3.0
    build: {context: .., dockerfile: deploy/Dockerfile, target: gateway}
    command: [serve, --host=0.0.0.0, --keys=/etc/wingice/keys/keys.yaml, --cameras=/etc/wingice/cameras.yaml]
    env_file: [{path: .env, required: false}] # for the ${NAME}s in the cameras file
    environment:
      WINGICE_SEGMENTATION_URL: http://segmentation:8080
      WINGICE_SEVERITY_URL: http://severity:8090
      WINGICE_REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis:6379
      WINGICE_DATABASE_URL: postgresql+psycopg://wingice:${POSTGRES_PASSWORD:?}@postgres:5432/wingice
    volumes:
      - ${CAMERAS:-../k8s/base/cameras.yaml}:/etc/wingice/cameras.yaml:ro
      - ${KEYS_DIR:-.}:/etc/wingice/keys:ro # a directory, since a mounted file would not show a revocation
      - waiting:/home/wingice # events that wait for the database
    ports: ["127.0.0.1:8000:8000", "127.0.0.1:50051:50051"]
    networks: [default, back-ends]
    depends_on: [segmentation, severity, redis, postgres]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
      start_period: 2m

  segmentation:
    <<: [*restricted, *own-model]
    image: wingice-segmentation:0.3.0
    build: {context: .., dockerfile: deploy/Dockerfile, target: segmentation}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8081/readyz')"]
      start_period: 3m

  severity:
    <<: [*restricted, *own-model]
    image: wingice:0.3.0
    pull_policy: never # it is built with the gateway
    command: [service, severity, --host=0.0.0.0]

  redis:
    <<: *restricted
    image: redis:8.10.3-trixie
    user: "999:999"
    command: [--requirepass, "${REDIS_PASSWORD:?}", --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]

  postgres:
    <<: *restricted
    image: postgres:18.6-trixie
    user: "999:999"
    tmpfs: [/tmp, "/var/run/postgresql:uid=999,gid=999"]
    environment:
      POSTGRES_USER: wingice
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["record:/var/lib/postgresql"]

  prometheus:
    <<: *restricted
    profiles: [monitoring]
    image: prom/prometheus:v3.16.0
    networks: [default]
    secrets: [prometheus-key]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    <<: *restricted
    profiles: [monitoring]
    image: grafana/grafana:13.3.1
    networks: [default]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # to view, on loopback
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_PATHS_DATA: /tmp
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/wingice.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/wingice.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/wingice.json:ro

networks:
  back-ends: {internal: true}

volumes:
  record:
  waiting:

secrets:
  prometheus-key: {file: prometheus-key}
