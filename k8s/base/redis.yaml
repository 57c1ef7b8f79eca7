# One replica and no disk: without its cache the service is slower, and nothing is lost.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/name: redis}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999}
      containers:
        - name: redis
          image: redis:8.10.3-trixie
          args: [--requirepass, $(REDIS_PASSWORD), --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: passwords, key: redis}
          ports:
            - {name: redis, containerPort: 6379}
          resources:
            requests: {cpu: 100m, memory: 320Mi}
            limits: {memory: 512Mi}
          readinessProbe:
            tcpSocket: {port: redis}
          livenessProbe:
            exec:
              command: [sh, -c, 'REDISCLI_AUTH="$REDIS_PASSWORD" redis-cli ping | grep -q PONG']
            timeoutSeconds: 5
          volumeMounts: []
      volumes: []
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app.kubernetes.io/name: redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
