global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: wingice
    authorization:
      credentials_file: /run/secrets/prometheus-key # a viewer's key
    dns_sd_configs:
      - {names: [gateway], type: A, port: 8000}
