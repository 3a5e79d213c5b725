# Makes Alertmanager send alerts through your own WeCom (企业微信) app. WeCom's admin console shows
# the ids and the secret. Add this machine's address to the app's trusted IP addresses there.
route:
  receiver: wecom
  group_by: [alertname]
  group_wait: 20s
  repeat_interval: 4h
  routes:
    - matchers: [severity="page"]
      repeat_interval: 30m

receivers:
  - name: wecom
    wechat_configs:
      - corp_id: CORP_ID
        agent_id: "1000002"
        api_secret: APP_SECRET
        to_party: "2"
        send_resolved: true
        message: |-
          [{{ .Status | toUpper }}] {{ .CommonLabels.alertname }}
          {{ range .Alerts }}{{ .Annotations.summary }}
          {{ end }}{{ if eq .Status "firing" }}{{ .CommonAnnotations.runbook }}{{ end }}
