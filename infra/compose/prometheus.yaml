global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files:
  - dashboards/alerts.yaml
scrape_configs:
  - job_name: berth
    # Compose's DNS gives one address for each replica.
    dns_sd_configs:
      - names: [informer, queue-owner, filter, binder]
        type: A
        port: 9464
        refresh_interval: 5s
