# Scrapes `go run . -listen 127.0.0.1:9464`.
global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files:
  - alerts.yaml
scrape_configs:
  - job_name: planner
    metrics_path: /planner/metrics
    static_configs:
      - targets: ["127.0.0.1:9464"]
  - job_name: researcher
    metrics_path: /researcher/metrics
    static_configs:
      - targets: ["127.0.0.1:9464"]
