count: 1
text: first
# The name of a Deployment to render, if any.
deployment: ""
