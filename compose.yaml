# Put HEALTHBENCH_URL, POSTGRES_PASSWORD and any model keys in .env, and a proxy with TLS in front of port 8000.
x-site: &site
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    HEALTHBENCH_URL: ${HEALTHBENCH_URL:?the site's https address}
    DATABASE_URL: postgres://healthbench:${POSTGRES_PASSWORD:?letters and digits}@postgres/healthbench
    CELERY_BROKER_URL: redis://redis
  volumes: ["data:/data"]
  stop_grace_period: 30s

services:
  web:
    <<: *site
    command: ["healthbench-web", "serve", "--host", "0.0.0.0", "--port", "8000"]
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: ["CMD", "python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health/')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *site
    command: ["celery", "-A", "healthbench_web", "worker"]
    depends_on:
      web: {condition: service_healthy}
      redis: {condition: service_started}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: healthbench
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "healthbench"]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped

volumes:
  data:
  postgres:
