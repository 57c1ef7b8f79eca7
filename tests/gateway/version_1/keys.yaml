format_version: 1
keys:
- name: night-shift
  role: operator
  sha256: 110d32f23196caa9f024ceca0c206f01c34d8f516c519e5899333ef76d5bfc0a
- name: "Stand \xD6 7"
  role: camera
  sha256: 637ea35d23d7d115fe4b4e78f5031902ecb397afe559cb334325437cb220d1a1
- name: prometheus
  role: viewer
  sha256: 3a4d37d0e0dba2cb0765c0f16c58d0f65b82e12742c1c53c05484e24b087ea14
