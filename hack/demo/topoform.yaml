releases:
  - name: web
    chart: builtin:service
    values: [{image: "nginx:1.27"}]
    wait: false # No pod runs in the demo.
  - name: api
    chart: builtin:service
    values: [{image: "nginx:1.27", pool: controlPlane}]
    wait: false
