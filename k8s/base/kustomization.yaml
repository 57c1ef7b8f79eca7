apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: wingice
labels:
  - pairs:
      app.kubernetes.io/part-of: wingice
    includeTemplates: true
resources:
  - namespace.yaml
  - gateway.yaml
  - segmentation.yaml
  - severity.yaml
  - redis.yaml
  - postgres.yaml
  - routes.yaml
  - network-policies.yaml
configMapGenerator:
  - name: cameras
    files: [cameras.yaml]
patches:
  - path: restricted.yaml
    target:
      kind: Deployment|StatefulSet
  - path: replicated.yaml
    target:
      kind: Deployment
      name: segmentation|severity
  - path: spread.yaml
    target:
      kind: Deployment|StatefulSet
      name: gateway|segmentation|severity
