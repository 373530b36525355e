# Two nodes and their PostgreSQL on one host, with a bucket at your S3 provider. See docs/scaling.md.
# The variables come from a file named .env beside this one.

name: postbay

x-node: &node
  build: ..
  restart: unless-stopped
  depends_on:
    postgres: {condition: service_healthy}
  secrets:
    - {source: operator-key, target: /var/lib/postbay/admin.key, uid: "10025", gid: "10025", mode: 0400}

x-settings: &settings
  POSTBAY_DOMAINS: ${DOMAIN:?}
  POSTBAY_HTTP__PUBLIC_URL: ${PUBLIC_URL:?}
  POSTBAY_STORAGE__DATABASE: postgresql://postbay:${DATABASE_PASSWORD:?}@postgres/postbay
  POSTBAY_STORAGE__BLOBS: s3://${S3_BUCKET:?}/postbay
  POSTBAY_STORAGE__S3_ENDPOINT: ${S3_ENDPOINT:?}
  POSTBAY_STORAGE__S3_REGION: ${S3_REGION:?}
  POSTBAY_STORAGE__S3_ACCESS_KEY_ID: ${S3_ACCESS_KEY_ID:?}
  POSTBAY_STORAGE__S3_SECRET_ACCESS_KEY: ${S3_SECRET_ACCESS_KEY:?}

services:
  mx1:
    <<: *node
    environment:
      <<: *settings
      POSTBAY_HOSTNAME: mx1.${DOMAIN:?}
    ports: ["${MX1_ADDRESS:?}:25:25", "127.0.0.1:8025:8025"]
    volumes: ["mx1:/var/lib/postbay"]

  mx2:
    <<: *node
    environment:
      <<: *settings
      POSTBAY_HOSTNAME: mx2.${DOMAIN:?}
    ports: ["${MX2_ADDRESS:?}:25:25", "127.0.0.1:8026:8025"]
    volumes: ["mx2:/var/lib/postbay"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: postbay
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postbay]
      interval: 2s
      retries: 30

secrets:
  operator-key: {environment: OPERATOR_KEY}

volumes:
  mx1:
  mx2:
  postgres:
