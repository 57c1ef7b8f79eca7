# Serves the model directory at the top of the volume claim `own-model`. Each service takes the kind that is its own.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: Deployment
      name: segmentation|severity
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --model-dir=/models/own
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: own-model, mountPath: /models/own, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: own-model, persistentVolumeClaim: {claimName: own-model, readOnly: true}}
