# Gateway API. Set gatewayClassName (see `kubectl get gatewayclass`) and the two host names.
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: wingice
spec:
  gatewayClassName: envoy-gateway
  listeners:
    - name: https
      protocol: HTTPS
      port: 443
      tls:
        mode: Terminate
        certificateRefs: [{kind: Secret, name: tls}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: rest
spec:
  parentRefs: [{name: wingice, sectionName: https}]
  hostnames: [wingice.example.com]
  rules:
    - backendRefs: [{name: gateway, port: 8000}]
      timeouts: {request: 120s} # the largest batch, or a CSV export
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata:
  name: grpc
spec:
  parentRefs: [{name: wingice, sectionName: https}]
  hostnames: [grpc.wingice.example.com]
  rules:
    - backendRefs: [{name: gateway, port: 50051}]
