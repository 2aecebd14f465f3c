# Serves on NVIDIA GPUs, one for each replica. The cluster needs NVIDIA's device plugin.
# Keep maxReplicas within your GPUs, and expect a gap in service when a lone replica is replaced.
# Retraining stays on CPUs, so that it never waits for a GPU that a replica holds. See ../gpu-training.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  - {name: dht4rec-serve, newName: dht4rec-cuda}
  - {name: dht4rec-train, newName: dht4rec-cuda}
configMapGenerator:
  - name: dht4rec
    behavior: merge
    literals:
      - DHT4REC_BACKEND=torchscript
      # Not auto: without a usable GPU the start should fail, and say why.
      - DHT4REC_DEVICE=cuda
patches:
  - path: patch.yaml
