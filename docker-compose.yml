# A control plane and two edges, on MySQL, Redis and NATS. See docs/deployment.md.
#
#   docker compose up --detach --wait
#   docker compose logs control                       # has the link that makes your account
#   docker compose --profile monitoring up --detach   # adds Prometheus and Grafana
name: edgelink

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}
  depends_on:
    secrets: {condition: service_completed_successfully}

x-health: &health
  interval: 5s
  timeout: 3s
  retries: 3
  start_period: 2m

x-control-image: &control-image
  build: {context: ., dockerfile: deploy/docker/control.Dockerfile}
  user: "10001:10001"
  read_only: true

x-edge: &edge
  <<: *service
  build: {context: ., dockerfile: deploy/docker/edge.Dockerfile}
  user: "10001:10001"
  read_only: true
  init: true
  stop_grace_period: 45s
  depends_on:
    control: {condition: service_healthy}
  environment:
    EDGELINK_DATA: /data
    EDGELINK_LISTEN: 0.0.0.0:8080
    EDGELINK_ADMIN_LISTEN: 0.0.0.0:8081
    EDGELINK_NGINX: "true"
    EDGELINK_TRUSTED_PROXY: ${EDGELINK_TRUSTED_PROXY:-}
    EDGELINK_METRICS_TOKEN_FILE: /secrets/metrics-token
    EDGELINK_MYSQL_FILE: /secrets/mysql
    EDGELINK_REDIS_FILE: /secrets/redis
    EDGELINK_NATS_FILE: /secrets/nats
  healthcheck:
    <<: *health
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/-/ready"]

services:
  # Makes the passwords once, and gives each service only those that it needs.
  secrets:
    <<: *control-image
    entrypoint: [/usr/local/bin/make-secrets, /secrets]
    network_mode: none
    cap_drop: [ALL]
    volumes:
      - secrets:/secrets/all
      - secrets-mysql:/secrets/mysql
      - secrets-redis:/secrets/redis
      - secrets-nats:/secrets/nats
      - secrets-control:/secrets/control
      - secrets-edge:/secrets/edge
      - secrets-monitoring:/secrets/monitoring
      - ./deploy/mysql/edge-grants.sql:/secrets/edge-grants.sql:ro
      - nats:/data # which makes the volume ours, as NATS's image has no user

  mysql:
    <<: *service
    image: mysql:9.6.0
    user: mysql
    command: [mysqld, --bind-address=0.0.0.0, --port=3306, --innodb-buffer-pool-size=1G, --max-allowed-packet=64M, --max-connections=500, --skip-log-bin]
    environment:
      MYSQL_ROOT_PASSWORD_FILE: /docker-entrypoint-initdb.d/root-password
      MYSQL_ROOT_HOST: localhost
    stop_grace_period: 2m
    volumes:
      - mysql:/var/lib/mysql
      - secrets-mysql:/docker-entrypoint-initdb.d:ro
    healthcheck:
      <<: *health
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --port=3306, --silent]

  redis:
    <<: *service
    image: redis:7.4.2-alpine
    user: redis
    command: [redis-server, /secrets/redis.conf, --bind, 0.0.0.0, --port, "6379", --save, "", --maxmemory, 512mb, --maxmemory-policy, allkeys-lru]
    volumes:
      - secrets-redis:/secrets:ro
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/password) redis-cli -p 6379 ping | grep -q PONG"]

  nats:
    <<: *service
    image: nats:2.15.3-alpine
    user: "10001:10001"
    command: [nats-server, --config, /etc/nats/edgelink.conf, --store_dir, /data]
    volumes:
      - nats:/data
      - ./deploy/nats/edgelink.conf:/etc/nats/edgelink.conf:ro
      - secrets-nats:/etc/nats/secrets:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  control:
    <<: [*control-image, *service]
    command: [control]
    stop_grace_period: 30s
    depends_on:
      mysql: {condition: service_healthy}
      redis: {condition: service_healthy}
      nats: {condition: service_healthy}
    environment:
      EDGELINK_DOMAIN: ${EDGELINK_DOMAIN:-}
      EDGELINK_ADMIN_URL: ${EDGELINK_ADMIN_URL:-}
      EDGELINK_ADMIN_LISTEN: 0.0.0.0:8081
      EDGELINK_TRUSTED_PROXY: ${EDGELINK_TRUSTED_PROXY:-}
      EDGELINK_ALLOW_NETWORK: ${EDGELINK_ALLOW_NETWORK:-}
      EDGELINK_ADMIN_KEY_FILE: /secrets/admin-key
      EDGELINK_METRICS_TOKEN_FILE: /secrets/metrics-token
      EDGELINK_MYSQL_FILE: /secrets/mysql
      EDGELINK_REDIS_FILE: /secrets/redis
      EDGELINK_NATS_FILE: /secrets/nats
    ports: ["${ADMIN_PORT:-127.0.0.1:8081}:8081"]
    volumes:
      - secrets-control:/secrets:ro
      - uploads:/tmp
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8081/readyz"]

  edge-1:
    <<: *edge
    command: [--name, edge-1]
    ports: ["${EDGE_1_PORT:-8080}:8080"]
    volumes:
      - edge-1:/data
      - secrets-edge:/secrets:ro

  edge-2:
    <<: *edge
    command: [--name, edge-2]
    ports: ["${EDGE_2_PORT:-8082}:8080"]
    volumes:
      - edge-2:/data
      - secrets-edge:/secrets:ro

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    user: nobody
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, "--web.listen-address=0.0.0.0:9090"]
    volumes:
      - prometheus:/prometheus
      - ./deploy/prometheus:/etc/prometheus:ro
      - secrets-monitoring:/secrets:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    user: "472"
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana-password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["${GRAFANA_PORT:-127.0.0.1:3000}:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana:/etc/grafana/provisioning:ro
      - secrets-monitoring:/secrets:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  mysql:
  nats:
  edge-1:
  edge-2:
  uploads:
  prometheus:
  grafana:
  secrets:
  secrets-mysql:
  secrets-redis:
  secrets-nats:
  secrets-control:
  secrets-edge:
  secrets-monitoring:
