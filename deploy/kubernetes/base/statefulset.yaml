apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agentvitals
spec:
  serviceName: agentvitals
  replicas: 1
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables would begin with AGENTVITALS_, as those of the flags do
      terminationGracePeriodSeconds: 60 # requests in progress get 30 s, and the engine 20 s
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agentvitals
          image: agentvitals
          args: [serve, --config, /etc/agentvitals/agentvitals.yml]
          envFrom:
            - secretRef: {name: agentvitals}
          ports:
            - {name: http, containerPort: 4480}
          # It answers once the schema is up to date, which after an upgrade can take minutes.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 120
          # Not /readyz: while ClickHouse is away, an instance must go on taking logs into its spool.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop: # until the Service has stopped sending it requests
              exec: {command: [sleep, "5"]}
          resources: # the embedded engine takes up to --clickhouse-memory, 1,700 MiB
            requests: {cpu: "1", memory: 2560Mi}
            limits: {cpu: "4", memory: 2560Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/agentvitals, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: agentvitals}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
