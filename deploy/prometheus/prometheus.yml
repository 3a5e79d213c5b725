global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

# alerting:
#   alertmanagers:
#     - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  - job_name: edgelink-control
    authorization: {credentials_file: /secrets/metrics-token}
    static_configs: [{targets: ["control:8081"]}]
  - job_name: edgelink-edge
    authorization: {credentials_file: /secrets/metrics-token}
    static_configs: [{targets: ["edge-1:8081", "edge-2:8081"]}]
