# Berth on one production host, behind HTTPS. Its settings are in deploy/.env: see docs/deployment/README.md.
name: berth-production

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: local

x-berth: &berth
  <<: *service
  build: ..
  read_only: true
  cap_drop: [ALL]
  tmpfs:
    - /tmp:mode=1777
  env_file:
    - {path: .env, required: false}
  environment:
    BERTH_HOME: /tmp/berth
    BERTH_LOG_FORMAT: json
    BERTH_PUBLIC_URL: https://${BERTH_DOMAIN:?set BERTH_DOMAIN in deploy/.env}
    BERTH_SECRET_KEY: ${BERTH_SECRET_KEY:?set BERTH_SECRET_KEY in deploy/.env}
    BERTH_STORAGE: ${BERTH_STORAGE:-/var/lib/berth/files}
    DATABASE_URL: postgres://berth:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in deploy/.env}@postgres:5432/berth
    REDIS_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD in deploy/.env}@redis:6379/0
  volumes:
    - files:/var/lib/berth
  networks: [default, data]

x-part: &part
  <<: *berth
  stop_grace_period: 15s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  proxy:
    <<: *service
    image: caddy:2
    environment:
      BERTH_DOMAIN: ${BERTH_DOMAIN}
      BERTH_GATEWAY_DOMAIN: ${BERTH_GATEWAY_DOMAIN:-}
      SITES: portal${BERTH_GATEWAY_DOMAIN:+-and-orders}
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - ./wildcard:/etc/caddy/wildcard:ro
      - certificates:/data
    depends_on: [web]

  migrate:
    <<: *berth
    restart: "no"
    command: [berth, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *part
    command: [berth, serve, --only, web, --host, 0.0.0.0, --web-workers, "${BERTH_WEB_WORKERS:-4}"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz/web')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *part
    command: [berth, serve, --only, worker]

  beat:
    <<: *part
    command: [berth, serve, --only, beat]

  postgres:
    <<: *service
    image: postgres:17
    command: [postgres, -c, max_connections=300, -c, shared_buffers=1GB]
    shm_size: 1gb
    environment:
      POSTGRES_USER: berth
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    networks: [data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, berth]
      interval: 2s
      retries: 30

  redis:
    <<: *service
    image: redis:7
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD}"]
    networks: [data]

networks:
  data:
    internal: true

volumes:
  certificates:
  database:
  files:
