# Redis and the four roles. Profiles: `demo` brings a control plane, `observe` brings Jaeger, Prometheus and Grafana.
# docs/install.md has the commands and the variables.
name: berth

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  BERTH_REDIS: redis://redis:6379/0
  BERTH_REDIS_PASSWORD: &password "${BERTH_REDIS_PASSWORD:?choose a password for Redis, and put it in .env}"
  BERTH_SCHEDULER_NAME: ${BERTH_SCHEDULER_NAME:-berth}
  BERTH_METRICS_ADDRESS: 0.0.0.0
  BERTH_METRICS_PORT: "9464"
  OTEL_EXPORTER_OTLP_ENDPOINT: # passed on if it is set

x-role: &role
  <<: *confined
  build: {context: ., dockerfile: infra/Dockerfile, target: berth}
  init: true
  environment: *environment
  networks: [default, bus]
  depends_on:
    redis: {condition: service_healthy}
  stop_grace_period: 20s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - |
        import http.client, os
        probe = http.client.HTTPConnection("127.0.0.1", int(os.environ["BERTH_METRICS_PORT"]))
        probe.request("GET", "/readyz")
        raise SystemExit(probe.getresponse().status != 200)
    interval: 10s
    timeout: 5s
    start_period: 60s

# Filter workers get no cluster credentials.
x-cluster-role: &cluster-role
  <<: *role
  user: ${KUBECONFIG_OWNER:-65532:65532}
  environment:
    <<: *environment
    BERTH_KUBECONFIG: /kube/config
  volumes: ["${KUBECONFIG_FOLDER:-demo-cluster}:/kube:ro"]
  depends_on:
    redis: {condition: service_healthy}
    kubernetes: {condition: service_healthy, required: false}

services:
  # Whoever can write to Redis can evict pods, so it has a password, no published port and a network of its own.
  redis:
    <<: *confined
    image: redis:8.2-alpine
    user: "999:999"
    entrypoint: [sh, /etc/berth/start-redis.sh]
    environment: {REDISCLI_AUTH: *password}
    volumes: ["./infra/chart/files/start-redis.sh:/etc/berth/start-redis.sh:ro"]
    networks: [bus]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      timeout: 5s
      retries: 10

  informer:
    <<: *cluster-role
    command: [informer]

  queue-owner:
    <<: *cluster-role
    command: [queue-owner]

  filter:
    <<: *role
    command: [filter]
    deploy: {replicas: 2}

  binder:
    <<: *cluster-role
    command: [binder]

  # The API server's self-signed certificate is good for this name.
  kubernetes:
    <<: *confined
    profiles: [demo]
    build: {context: ., dockerfile: infra/Dockerfile, target: demo}
    init: true
    command: [sh, /etc/berth/demo-control-plane.sh, /kube, /etc/berth/example]
    environment: {KUBECONFIG: /kube/config, KUBECACHEDIR: /tmp/kubectl}
    volumes:
      - demo-cluster:/kube
      - ./infra/compose/demo-control-plane.sh:/etc/berth/demo-control-plane.sh:ro
      - ./examples/cluster:/etc/berth/example:ro
    healthcheck:
      test: [CMD, kubectl, get, --raw, /readyz]
      interval: 3s
      timeout: 5s
      start_period: 60s

  jaeger:
    profiles: [observe]
    image: jaegertracing/jaeger:2.10.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    profiles: [observe]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./infra/compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./infra/dashboards:/etc/prometheus/dashboards:ro

  grafana:
    profiles: [observe]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/berth/dashboards/berth.json
    volumes:
      - ./infra/compose/grafana-datasources.yaml:/etc/grafana/provisioning/datasources/berth.yaml:ro
      - ./infra/compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/berth.yaml:ro
      - ./infra/dashboards:/etc/berth/dashboards:ro

networks:
  bus: {internal: true}

volumes:
  demo-cluster:
