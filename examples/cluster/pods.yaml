# Already running.
apiVersion: v1
kind: Pod
metadata: {name: queue-0, namespace: default, labels: {app: queue}}
spec:
  schedulerName: berth
  nodeName: b1
  containers:
    - name: queue
      image: example.com/queue:1
      resources:
        requests: {cpu: "3", memory: 4Gi}
---
# One web server in each zone.
apiVersion: v1
kind: Pod
metadata: {name: web-0, namespace: default, labels: {app: web}}
spec:
  schedulerName: berth
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
  containers:
    - name: web
      image: example.com/web:1
      resources:
        requests: {cpu: 500m, memory: 512Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: web-1, namespace: default, labels: {app: web}}
spec:
  schedulerName: berth
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
  containers:
    - name: web
      image: example.com/web:1
      resources:
        requests: {cpu: 500m, memory: 512Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: web-2, namespace: default, labels: {app: web}}
spec:
  schedulerName: berth
  topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
  containers:
    - name: web
      image: example.com/web:1
      resources:
        requests: {cpu: 500m, memory: 512Mi}
---
# Databases need an SSD, and never share a node.
apiVersion: v1
kind: Pod
metadata: {name: db-0, namespace: default, labels: {app: db}}
spec:
  schedulerName: berth
  nodeSelector: {disk: ssd}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}
  containers:
    - name: db
      image: example.com/db:1
      resources:
        requests: {cpu: "2", memory: 8Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: db-1, namespace: default, labels: {app: db}}
spec:
  schedulerName: berth
  nodeSelector: {disk: ssd}
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}
  containers:
    - name: db
      image: example.com/db:1
      resources:
        requests: {cpu: "2", memory: 8Gi}
---
# Runs beside the queue.
apiVersion: v1
kind: Pod
metadata: {name: metrics, namespace: default, labels: {app: metrics}}
spec:
  schedulerName: berth
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: queue}}}
  containers:
    - name: metrics
      image: example.com/metrics:1
      resources:
        requests: {cpu: 250m, memory: 256Mi}
---
# Tolerates the GPU node's taint.
apiVersion: v1
kind: Pod
metadata: {name: train, namespace: default, labels: {app: train}}
spec:
  schedulerName: berth
  tolerations: [{key: nvidia.com/gpu, operator: Exists}]
  containers:
    - name: train
      image: example.com/train:1
      resources:
        requests: {cpu: "4", memory: 32Gi}
        limits: {nvidia.com/gpu: "1"}
---
# Fits nowhere. `berth explain -f examples/cluster report` says how near it comes.
apiVersion: v1
kind: Pod
metadata: {name: report, namespace: default, labels: {app: report}}
spec:
  schedulerName: berth
  containers:
    - name: report
      image: example.com/report:1
      resources:
        requests: {cpu: 5250m, memory: 2Gi}
