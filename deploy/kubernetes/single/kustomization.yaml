# One instance, with the embedded ClickHouse on its volume. Never scale it: each would have a database of its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: agentvitals
resources: [../base]
images:
  - {name: agentvitals, newName: registry.example.com/agentvitals, newTag: set-me}
