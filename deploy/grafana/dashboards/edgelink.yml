apiVersion: 1
providers:
  - {name: edgelink, type: file, options: {path: /etc/grafana/provisioning/dashboards}}
