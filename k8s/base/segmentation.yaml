apiVersion: apps/v1
kind: Deployment
metadata:
  name: segmentation
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: segmentation}
  template:
    metadata:
      labels: {app.kubernetes.io/name: segmentation}
    spec:
      securityContext: {runAsUser: 10001, runAsGroup: 10001}
      terminationGracePeriodSeconds: 45
      containers:
        - name: segmentation
          image: wingice-segmentation:0.3.0
          args: [service, segmentation, --host=0.0.0.0, --readiness-port=8081]
          env:
            - name: WINGICE_WORKERS # one for each core requested
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          ports:
            - {name: http, containerPort: 8080}
            - {name: readiness, containerPort: 8081}
          resources:
            requests: {cpu: "2", memory: 1536Mi}
            limits: {memory: 4Gi}
          # Workers serve this port after a first prediction, outside the job queue, so overload does not fail it.
          startupProbe:
            httpGet: {path: /readyz, port: readiness}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: readiness}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /ping, port: http}
            timeoutSeconds: 5
          # TorchServe drops its requests on SIGTERM. Gateways leave a replica within 12 s, and wait 10 s at most.
          lifecycle:
            preStop:
              sleep: {seconds: 25}
          volumeMounts: []
      volumes: []
---
apiVersion: v1
kind: Service
metadata:
  name: segmentation
spec:
  selector: {app.kubernetes.io/name: segmentation}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: segmentation
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: segmentation}
  minReplicas: 2
  maxReplicas: 60
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: segmentation
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: segmentation}
