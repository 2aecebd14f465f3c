# A version that is held back fails the job, with no retry. Replicas cannot write to the models, so list the
# versions and roll back with a variant of this job:
#   kubectl exec deploy/dht4rec -- dht4rec models /models
#   kubectl create job roll-back --from=cronjob/dht4rec-retrain --dry-run=client --output=yaml |
#     kubectl patch --local --filename=- --output=yaml --patch='{"spec": {"template": {"spec": {"containers": [
#       {"name": "retrain", "command": ["dht4rec", "promote", "/models"], "args": ["VERSION"]}]}}}}' |
#     kubectl create --filename=-
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dht4rec-retrain
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      activeDeadlineSeconds: 21600
      backoffLimit: 2
      podFailurePolicy:
        rules:
          # 3: the new version was worse and is held back. Another try would end the same way.
          - action: FailJob
            onExitCodes: {operator: In, values: [3]}
      template:
        metadata:
          labels:
            app.kubernetes.io/component: retrain
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: retrain
              image: dht4rec-train:0.2.0
              command: [/opt/jobs/retrain.sh]
              # Any flags of `dht4rec train`.
              args: [--keep, "10", --time-limit, "14400"]
              envFrom:
                - configMapRef: {name: dht4rec}
              env:
                - name: DHT4REC_STORE
                  valueFrom:
                    secretKeyRef: {name: dht4rec, key: store}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {cpu: "4", memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: models, mountPath: /models}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: models
              persistentVolumeClaim: {claimName: dht4rec-models}
            - name: tmp
              emptyDir: {}
