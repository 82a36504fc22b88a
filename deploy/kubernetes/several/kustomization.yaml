# Three instances over an external ClickHouse. They choose the evaluator among themselves.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: agentvitals
resources: [../base, disruption-budget.yaml]
images:
  - {name: agentvitals, newName: registry.example.com/agentvitals, newTag: set-me}
patches:
  - path: instances.yaml
  - target: {kind: StatefulSet, name: agentvitals}
    patch: | # the volume holds only the spool, of up to --spool-size
      - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 4Gi}
