apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: agentvitals
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: agentvitals}
