# A roll-out never lowers the number of replicas.
- op: add
  path: /spec/strategy
  value:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
