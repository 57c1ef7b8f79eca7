# What every pod has: no privilege, no access to the API, and only /tmp to write in.
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false
- op: add
  path: /spec/template/spec/securityContext/runAsNonRoot
  value: true
- op: add
  path: /spec/template/spec/securityContext/seccompProfile
  value: {type: RuntimeDefault}
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
- op: add
  path: /spec/template/spec/containers/0/volumeMounts/-
  value: {name: tmp, mountPath: /tmp}
- op: add
  path: /spec/template/spec/volumes/-
  value: {name: tmp, emptyDir: {sizeLimit: 1Gi}}
