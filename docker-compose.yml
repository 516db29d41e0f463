# QUIETSIDE_API_KEY=... docker compose up
# QUIETSIDE_API_KEY=... QUIETSIDE_SCHEDULER=tcp://scheduler:8786 docker compose --profile dask up
x-quietside: &quietside
  build: .
  init: true
  restart: unless-stopped
  volumes: ["data:/data"]

services:
  api:
    <<: *quietside
    command: [serve, --sample]
    ports: ["127.0.0.1:8000:8000"]
    networks: [default, dask]
    environment:
      QUIETSIDE_API_KEY: ${QUIETSIDE_API_KEY:?set it to a secret of at least 16 characters}
      QUIETSIDE_SCHEDULER: ${QUIETSIDE_SCHEDULER:-}
      QUIETSIDE_OFFLINE: ${QUIETSIDE_OFFLINE:-}

  scheduler:
    <<: *quietside
    profiles: [dask]
    entrypoint: [dask, scheduler, --no-dashboard]
    networks: [dask]
    healthcheck: {disable: true}

  worker:
    <<: *quietside
    profiles: [dask]
    entrypoint: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --memory-limit, 3GB, --no-dashboard]
    networks: [dask]
    depends_on: [scheduler]
    deploy: {replicas: 2}
    healthcheck: {disable: true}

networks:
  dask:
    internal: true # whoever reaches a Dask scheduler can run code on its workers

volumes:
  data:
