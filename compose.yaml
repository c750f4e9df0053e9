# Two replicas on PostgreSQL, training on Ray. docs/deployment.md says how to start it.
name: fitcast

x-node: &node
  build:
    context: .
    args:
      EXTRAS: cluster
  init: true
  restart: unless-stopped
  # Ray passes data between a node's processes through shared memory.
  shm_size: 1gb
  volumes:
    - datasets:/data

x-ray-environment: &ray-environment
  RAY_AUTH_MODE: token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random secret}
  RAY_USAGE_STATS_ENABLED: "0"

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: fitcast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a long random secret}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fitcast]
      interval: 2s
      retries: 30

  ray-head:
    <<: *node
    environment: *ray-environment
    entrypoint: [sh, -ec]
    command:
      # Without the file, the head asks the cloud's metadata service where it is running.
      - |
        echo 'max_workers: 0' >~/ray_bootstrap_config.yaml
        exec ray start --head --block --port=6379 --num-cpus=0 --include-dashboard=false \
          --object-store-memory=200000000
    healthcheck:
      test: [CMD, ray, status, --address=ray-head:6379]
      interval: 10s
      start_period: 30s

  ray-worker:
    <<: *node
    environment: *ray-environment
    entrypoint: [ray, start, --block, --address=ray-head:6379, --object-store-memory=900000000]
    healthcheck:
      disable: true
    depends_on:
      ray-head: {condition: service_healthy}

  replica:
    <<: *node
    environment:
      <<: *ray-environment
      FITCAST_TOKEN: ${FITCAST_TOKEN:?set it to a long random secret}
      FITCAST_DATABASE: postgresql://fitcast@database/fitcast
      PGPASSWORD: ${POSTGRES_PASSWORD}
      FITCAST_DATASETS: /data/datasets
      FITCAST_RAY: ray-head:6379
      FITCAST_WORKERS: "8"
    entrypoint: [sh, -ec]
    command:
      # A process joins Ray through a node beside it. This one offers no CPUs to train on, and is
      # started again if it ends, as it does when the head is replaced.
      - |
        while sleep 1; do
          ray start --block --address=ray-head:6379 --num-cpus=0 \
            --object-store-memory=500000000 || true
        done &
        exec fitcast-server
    ports:
      - 127.0.0.1:50051-50052:50051
    deploy:
      replicas: 2
    stop_grace_period: 30s
    depends_on:
      database: {condition: service_healthy}
      ray-head: {condition: service_healthy}

volumes:
  database:
  datasets:
