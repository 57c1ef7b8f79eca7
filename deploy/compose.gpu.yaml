# Needs NVIDIA driver 580 or later, and the NVIDIA Container Toolkit. Add with:
# docker compose -f compose.yaml -f compose.gpu.yaml up
services:
  segmentation:
    environment:
      WINGICE_DEVICE: gpu
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
