# docker compose -f deploy/compose.yaml run --rm gpu train homes.csv --target price
#
# Paths are within the current folder. `cpu` is for a host without NVIDIA's container toolkit, where a reservation fails.
services:
  cpu: &cpu
    image: snug:cpu
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    user: ${SNUG_USER:-1000:1000}
    volumes:
      - ${PWD}:/work
    stop_grace_period: 2m # for a checkpoint

  gpu:
    <<: *cpu
    image: snug:cuda12
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        CUDA: "12"
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
