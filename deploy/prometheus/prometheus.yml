global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: dht4rec
    static_configs:
      - targets: ["service:8000"]
