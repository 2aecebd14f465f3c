# Every replica reads this volume while the retraining writes it. Its file system needs atomic renames and locks,
# as NFS and CephFS have and a mounted bucket has not. Set storageClassName unless the default class is such a one.
# Kubernetes applies no fsGroup to most shared volumes, so make it writable for user 10001 yourself.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dht4rec-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
