apiVersion: apps/v1
kind: Deployment
metadata:
  name: severity
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: severity}
  template:
    metadata:
      labels: {app.kubernetes.io/name: severity}
    spec:
      securityContext: {runAsUser: 10001, runAsGroup: 10001}
      containers:
        - name: severity
          image: wingice:0.3.0
          args: [service, severity, --host=0.0.0.0]
          ports:
            - {name: http, containerPort: 8090}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /readyz, port: http}
            initialDelaySeconds: 10
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until no new connection is sent here
          volumeMounts: []
      volumes: []
---
apiVersion: v1
kind: Service
metadata:
  name: severity
spec:
  selector: {app.kubernetes.io/name: severity}
  ports:
    - {name: http, port: 8090, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: severity
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: severity}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: severity
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: severity}
