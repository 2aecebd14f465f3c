# Serves and retrains on NVIDIA GPUs, one for each pod. The cluster needs NVIDIA's device plugin.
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
