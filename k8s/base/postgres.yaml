# The record. Back it up with `wingice record backup`. For failover, point WINGICE_DATABASE_URL at a managed database.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
  labels: {app.kubernetes.io/name: postgres}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: postgres}
  template:
    metadata:
      labels: {app.kubernetes.io/name: postgres}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: postgres
          image: postgres:18.6-trixie
          args: [-c, max_connections=200]
          env:
            - {name: POSTGRES_USER, value: wingice}
            - {name: PGDATA, value: /var/lib/postgresql/record}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: passwords, key: postgres}
          ports:
            - {name: postgres, containerPort: 5432}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          startupProbe: &probe
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=wingice]
            timeoutSeconds: 5
            failureThreshold: 60 # recovery after a crash can take minutes
          readinessProbe:
            <<: *probe
            failureThreshold: 3
          livenessProbe:
            <<: *probe
            failureThreshold: 12
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: socket, mountPath: /var/run/postgresql}
      volumes:
        - {name: socket, emptyDir: {}}
  serviceName: postgres
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: postgres
  labels: {app.kubernetes.io/name: postgres}
spec:
  selector: {app.kubernetes.io/name: postgres}
  ports:
    - {name: postgres, port: 5432, targetPort: postgres}
