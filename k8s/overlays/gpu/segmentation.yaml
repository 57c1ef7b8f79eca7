# The nodes need NVIDIA driver 580 or later: the image has torch built for CUDA 13.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: segmentation
  namespace: wingice
spec:
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1} # a roll-out must not wait for a spare GPU
  template:
    spec:
      nodeSelector:
        nvidia.com/gpu.present: "true" # set by NVIDIA's GPU operator
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: segmentation
          env:
            - {name: WINGICE_DEVICE, value: gpu}
            - {name: WINGICE_WORKERS, value: "2", valueFrom: null} # one for every four cores
          resources:
            requests: {cpu: "8", memory: 8Gi, nvidia.com/gpu: 1}
            limits: {memory: 12Gi, nvidia.com/gpu: 1}
