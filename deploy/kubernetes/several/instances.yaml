apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agentvitals
spec:
  replicas: 3
  podManagementPolicy: Parallel # or one that cannot start would keep the later ones from being replaced
  template:
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: agentvitals}
      containers:
        - name: agentvitals
          env:
            - name: AGENTVITALS_CLICKHOUSE_URL # named here so that no instance starts without it
              valueFrom:
                secretKeyRef: {name: agentvitals, key: AGENTVITALS_CLICKHOUSE_URL}
          resources:
            requests: {cpu: 250m, memory: 768Mi}
            limits: {cpu: "2", memory: 768Mi}
