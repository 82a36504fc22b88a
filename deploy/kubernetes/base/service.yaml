apiVersion: v1
kind: Service
metadata:
  name: agentvitals
spec:
  ports:
    - {name: http, port: 4480, targetPort: http}
