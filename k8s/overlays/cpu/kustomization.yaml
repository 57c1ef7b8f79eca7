apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
# Set newName to where you pushed each image.
images:
  - {name: wingice, newTag: 0.3.0}
  - {name: wingice-segmentation, newTag: 0.3.0}
