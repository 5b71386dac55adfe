# Lay this over compose.yaml to give the daemon a GPU. It needs NVIDIA's container toolkit.
services:
  halfturn:
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
