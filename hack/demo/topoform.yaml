releases:
  - name: web
    chart: builtin:service
  - name: api
    chart: builtin:service
    values: [{pool: controlPlane}]
