apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed-by-default
spec:
  podSelector: # not every pod: some Gateway API controllers run their proxy in this namespace
    matchLabels: {app.kubernetes.io/part-of: wingice}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: back-ends
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [segmentation, severity, redis, postgres]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: gateway}
      ports: [{port: 8080}, {port: 8090}, {port: 6379}, {port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8000}, {port: 50051}] # from anywhere: every request needs a key
  egress:
    - to:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [segmentation, severity, redis, postgres]}
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to: # webhooks, over HTTPS
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
      ports: [{port: 443}]
