# A StatefulSet, so that a replacement pod finds the events that its predecessor could not yet record.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gateway
spec:
  serviceName: gateway
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gateway}
    spec:
      securityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch}
      terminationGracePeriodSeconds: 45
      containers:
        - name: gateway
          image: wingice:0.3.0
          args:
            - serve
            - --host=0.0.0.0
            - --keys=/etc/wingice/keys/keys.yaml
            - --cameras=/etc/wingice/cameras/cameras.yaml
            - --segmentation-url=http://segmentation:8080
            - --severity-url=http://severity:8090
            - --deadline-s=10
            - --stream-age-s=120 # clients then reconnect, which spreads streams over new replicas
            - --drain-s=5
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: passwords, key: redis}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: passwords, key: postgres}
            - name: WINGICE_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379
            - name: WINGICE_DATABASE_URL
              value: postgresql+psycopg://wingice:$(POSTGRES_PASSWORD)@postgres:5432/wingice
            - {name: XDG_DATA_HOME, value: /var/lib/wingice}
          envFrom:
            - secretRef: {name: camera-secrets, optional: true}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 50051}
          resources:
            requests: {cpu: "1", memory: 512Mi} # one event loop, so one core
            limits: {memory: 1536Mi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          volumeMounts:
            - {name: keys, mountPath: /etc/wingice/keys, readOnly: true}
            - {name: cameras, mountPath: /etc/wingice/cameras, readOnly: true}
            - {name: waiting, mountPath: /var/lib/wingice}
      volumes:
        - name: keys
          secret: {secretName: api-keys}
        - name: cameras
          configMap: {name: cameras}
  volumeClaimTemplates:
    - metadata:
        name: waiting # events and their frames, while the database is down
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/name: gateway}
  ports:
    - {name: http, port: 8000, targetPort: http}
    - {name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gateway
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: gateway}
  minReplicas: 2
  maxReplicas: 12
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
