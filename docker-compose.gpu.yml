# Serve on an NVIDIA GPU, which takes the NVIDIA Container Toolkit:
#   docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  service:
    # A name of its own, or the CPU image would be reused.
    image: dht4rec-service-cuda
    pull_policy: build
    build: {target: cuda}
    environment:
      DHT4REC_BACKEND: torchscript
      # Not auto: without a usable GPU the start should fail, and say why.
      DHT4REC_DEVICE: cuda
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
