image:
  # Built from infra/Dockerfile, and pushed where the cluster can pull it.
  repository: berth
  tag: ""  # by default the chart's appVersion
  pullSecrets: []

# Pods that name one of these are Berth's. Empty for the profiles' names in `config`, or else `berth`.
schedulerNames: []
# The body of a KubeSchedulerConfiguration, such as `profiles:`.
config: {}
# More variables for all four roles, such as BERTH_LOG_LEVEL or OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

karmada:
  # Divide the replicas of Karmada's bindings, and grant what that needs in this cluster.
  enabled: false
  # For a control plane with an API server of its own: a Secret with its kubeconfig under the key `kubeconfig`.
  kubeconfigSecret: ""

roles:
  informer:
    replicas: 1
    resources: {requests: {cpu: 250m, memory: 256Mi}}
  queue-owner:
    replicas: 2  # one leads, and the other stands by
    resources: {requests: {cpu: 500m, memory: 512Mi}}
  filter:
    replicas: 2
    resources: {requests: {cpu: 500m, memory: 512Mi}}
  binder:
    replicas: 1
    resources: {requests: {cpu: 250m, memory: 128Mi}}

redis:
  # A Redis of your own, such as rediss://redis.example.com:6379/0. Keep its password in `passwordSecret`.
  url: ""
  # A Secret with the key `password`. By default the chart makes one at random, and keeps it across upgrades.
  passwordSecret: ""
  image: redis:8.2-alpine
  resources: {requests: {cpu: 100m, memory: 256Mi}}

# Where Berth's own pods run. Another scheduler places them, so that they start while Berth is down.
placement:
  schedulerName: default-scheduler
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []

metricsPort: 9464

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may read the metrics. Empty for any.
  metricsFrom: []

# Set this to the user of infra/static-pod.yaml. The chart then gives that user Berth's permissions, and runs nothing.
staticPodUser: ""
