# One container:  docker compose up
# Scaled out:     docker compose --profile scale-out up api worker    (see docs/deployment.md)
name: wmelm

x-wmelm: &wmelm
  build: .
  init: true
  read_only: true
  restart: unless-stopped

x-access: &access
  WMELM_API_KEY: ${WMELM_API_KEY:-}
  WMELM_PREDICT_KEY: ${WMELM_PREDICT_KEY:-}
  # Each port below is published on the host's loopback only.
  WMELM_ALLOW_OPEN: "1"

x-bucket: &bucket
  AWS_ACCESS_KEY_ID: wmelm
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:-}

x-cluster: &cluster
  <<: *bucket
  AWS_ENDPOINT: http://store:8333
  WMELM_SCHEDULER: scheduler:8786
  WMELM_CLUSTER_SECRET: ${WMELM_CLUSTER_SECRET:-}

services:
  wmelm:
    <<: *wmelm
    environment: *access
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]

  # One address for all the replicas.
  api:
    image: nginx:1.28-alpine
    profiles: [scale-out]
    restart: unless-stopped
    configs: [{ source: proxy, target: /etc/nginx/conf.d/default.conf }]
    ports: ["127.0.0.1:8001:8000"]
    depends_on:
      replica: { condition: service_healthy }

  replica:
    <<: *wmelm
    profiles: [scale-out]
    deploy: { replicas: 2 }
    environment:
      <<: [*access, *cluster]
      WMELM_DATABASE_URL: postgresql://wmelm@database/wmelm
      PGPASSWORD: ${POSTGRES_PASSWORD:-}
      WMELM_STORE_URL: s3://wmelm
    networks: [default, inner]
    depends_on:
      database: { condition: service_healthy }
      store: { condition: service_healthy }
      scheduler: { condition: service_started }

  scheduler:
    <<: *wmelm
    profiles: [scale-out]
    command: [scheduler, --host, 0.0.0.0]
    environment: *cluster
    healthcheck: { disable: true }
    networks: [inner]

  worker:
    <<: *wmelm
    profiles: [scale-out]
    command: [worker, --workers, "1"]
    deploy: { replicas: 2 }
    environment: *cluster
    healthcheck: { disable: true }
    networks: [inner]
    depends_on: [scheduler]

  database:
    image: postgres:15
    profiles: [scale-out]
    restart: unless-stopped
    environment:
      POSTGRES_USER: wmelm
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, wmelm]
      interval: 2s
      retries: 30
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [inner]

  store:
    image: chrislusf/seaweedfs:4.18
    profiles: [scale-out]
    restart: unless-stopped
    command: >
      server -s3 -dir=/data -ip=store -ip.bind=0.0.0.0 -volume.max=0
      -master.volumeSizeLimitMB=1024 -master.peers=none -master.telemetry=false
    environment: *bucket
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 60
    volumes: ["store:/data"]
    networks: [inner]

configs:
  proxy:
    # Docker's name server lists the replicas, and nginx sends requests to each in turn.
    # The service sets its own limits on the size of a request and on the time that it takes.
    content: |
      upstream replicas {
        zone replicas 64k;
        resolver 127.0.0.11 valid=2s ipv6=off;
        server replica:8000 resolve;
      }
      server {
        listen 8000;
        client_max_body_size 0;
        location / {
          proxy_pass http://replicas;
          proxy_http_version 1.1;
          proxy_set_header Host $$http_host;
          proxy_request_buffering off;
          proxy_buffering off;
          proxy_connect_timeout 2s;
          proxy_read_timeout 1d;
        }
      }

networks:
  inner: { internal: true }

volumes:
  data:
  database:
  store:
