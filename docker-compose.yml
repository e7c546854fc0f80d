# Berth on PostgreSQL and Redis, at http://127.0.0.1:8000/. It makes its own secrets. See docs/deployment/README.md.
name: berth

x-berth: &berth
  build: .
  environment:
    DATABASE_URL: postgres://berth@postgres:5432/berth
    PGPASSFILE: /var/lib/berth/pgpass
    REDIS_URL: redis://redis:6379/0
  volumes:
    - home:/var/lib/berth

x-part: &part
  <<: *berth
  restart: unless-stopped
  stop_grace_period: 15s
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  password:
    <<: *berth
    command:
      - sh
      - -ec
      - |
        umask 077
        test -s postgres-password || python -c 'import secrets; print(secrets.token_hex(24))' > postgres-password
        echo "*:*:*:berth:$$(cat postgres-password)" > pgpass

  migrate:
    <<: *berth
    command: [berth, migrate]
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *part
    command: [berth, serve, --only, web, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *part
    command: [berth, serve, --only, worker]

  beat:
    <<: *part
    command: [berth, serve, --only, beat]

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=200]
    environment:
      POSTGRES_USER: berth
      POSTGRES_PASSWORD_FILE: /run/berth/postgres-password
    volumes:
      - database:/var/lib/postgresql/data
      - home:/run/berth:ro
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, berth]
      interval: 2s
      retries: 30
    depends_on:
      password: {condition: service_completed_successfully}

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]

volumes:
  home:
  database:
