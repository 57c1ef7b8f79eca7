apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
# Set newName to where you pushed each image.
images:
  - {name: wingice, newTag: 0.3.0}
  - {name: wingice-segmentation, newTag: 0.3.0}
patches:
  - path: segmentation.yaml
  - path: off-gpu-nodes.yaml
    target:
      kind: Deployment|StatefulSet
      name: gateway|severity|redis|postgres
  # Host work saturates before the GPU does, so CPU utilisation remains the scaling metric.
  - patch: |
      - {op: replace, path: /spec/maxReplicas, value: 8}
    target:
      kind: HorizontalPodAutoscaler
      name: segmentation
