apiVersion: 1
providers:
  - name: wingice
    options: {path: /etc/grafana/dashboards}
