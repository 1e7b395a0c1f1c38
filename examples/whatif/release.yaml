# More than the cluster has room for.
apiVersion: apps/v1
kind: Deployment
metadata: {name: search}
spec:
  replicas: 12
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      containers:
        - {name: search, image: example.com/search:1, resources: {requests: {cpu: 1500m, memory: 3Gi}}}
