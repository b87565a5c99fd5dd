# PostgreSQL with pgvector, the superdb command, its web page, and an optional Dask cluster.
name: superdb

x-superdb: &superdb
  build:
    context: ..
    dockerfile: docker/Dockerfile
  user: ${SUPERDB_USER:-1000:1000}
  environment:
    SUPERDB_DB: postgresql://superdb@db/superdb
    PGPASSWORD: ${SUPERDB_PASSWORD:?Set SUPERDB_PASSWORD to a password of your own}
  volumes:
    - cache:/cache
  depends_on:
    db:
      condition: service_healthy

services:
  db:
    image: pgvector/pgvector:0.8.6-pg18
    command: >
      postgres -c shared_buffers=1GB -c maintenance_work_mem=640MB -c max_wal_size=2GB
      -c max_connections=300
    shm_size: 1gb # HNSW indexes are built in shared memory
    environment:
      POSTGRES_USER: superdb
      POSTGRES_PASSWORD: ${SUPERDB_PASSWORD:?Set SUPERDB_PASSWORD to a password of your own}
    ports:
      - 127.0.0.1:5432:5432
    volumes:
      - database:/var/lib/postgresql
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U superdb
      interval: 2s
      retries: 30

  superdb:
    <<: *superdb
    profiles: [command]
    volumes:
      - cache:/cache
      - ${SUPERDB_DATA:-.}:/data

  # The page listens on loopback alone, so it shares the host's network.
  web:
    <<: *superdb
    profiles: [web]
    command: [serve]
    network_mode: host
    environment:
      SUPERDB_DB: postgresql://superdb@127.0.0.1/superdb
      PGPASSWORD: ${SUPERDB_PASSWORD:?Set SUPERDB_PASSWORD to a password of your own}
    volumes:
      - cache:/cache
      - ${SUPERDB_DATA:-.}:/data

  # Dask runs whatever code it is sent, so none of its ports is published.
  scheduler:
    <<: *superdb
    profiles: [cluster]
    entrypoint: [dask, scheduler, --no-dashboard]

  worker:
    <<: *superdb
    profiles: [cluster]
    entrypoint: [dask, worker, "tcp://scheduler:8786", --no-dashboard]

volumes:
  cache:
  database:
