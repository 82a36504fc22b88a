# What both set-ups share. Apply ../single or ../several; docs/kubernetes.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: agentvitals}
    includeSelectors: true
resources: [statefulset.yaml, service.yaml]
configMapGenerator: # its name follows its content, so a change restarts the instances
  - name: agentvitals
    files: [agentvitals.yml]
