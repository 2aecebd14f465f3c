apiVersion: 1
providers:
  - name: dht4rec
    type: file
    options:
      path: /etc/grafana/dashboards
