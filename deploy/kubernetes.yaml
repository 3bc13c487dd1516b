# Each pod is one shard, with its own lease and volume. See docs/deploy.md.
apiVersion: v1
kind: Service
metadata:
  name: vaultline
spec:
  clusterIP: None
  publishNotReadyAddresses: true # /status and /metrics matter most when a pod is not ready
  selector:
    app.kubernetes.io/name: vaultline
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: vaultline
spec:
  serviceName: vaultline
  replicas: 3
  minReadySeconds: 15 # a worker that refuses its settings stops the update
  podManagementPolicy: Parallel # shards do not wait for one another
  persistentVolumeClaimRetentionPolicy: # a volume holds its agents' XMTP installations
    whenDeleted: Retain
    whenScaled: Retain
  selector:
    matchLabels:
      app.kubernetes.io/name: vaultline
  template:
    metadata:
      labels:
        app.kubernetes.io/name: vaultline
    spec:
      terminationGracePeriodSeconds: 30 # the worker takes up to 20 s to finish its turns
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: worker
          image: vaultline:0.1.0 # replace with where you pushed the image
          envFrom:
            - secretRef:
                name: vaultline
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: PORT
              value: "8080"
            - name: XMTP_DB_DIRECTORY
              value: /data/.xmtp-data
            - name: ELIZA_ALLOW_OFF_RAILWAY_PRIMARY
              value: "true"
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          # No readiness probe: /readyz is 503 on a shard with no agent yet, and a rolling update
          # would wait on that pod for ever. Alert on /readyz instead.
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 5Gi
