# A Kubernetes Job that goes on from its checkpoint after an eviction. Name your image, put the table on the volume, and
# change the arguments. Without a GPU, remove nvidia.com/gpu.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: snug-work
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: snug-train
spec:
  backoffLimit: 3
  # The old pod holds the run's lock until it has saved its checkpoint.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore # an eviction is not counted as a failure
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      - action: FailJob # bad input, or a job that does not fit, would only fail again
        onExitCodes:
          containerName: snug
          operator: In
          values: [2, 3]
  template:
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsUser: 1000
        runAsNonRoot: true
        fsGroup: 1000
      containers:
        - name: snug
          image: snug:cuda12
          args: [train, homes.csv, --target=price, --model=mlp, --out=runs/homes, --resume, --json]
          resources:
            limits: # snug reads these, and plans to fit
              cpu: "4"
              memory: 8Gi
              nvidia.com/gpu: "1"
          volumeMounts:
            - name: work
              mountPath: /work
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: snug-work
