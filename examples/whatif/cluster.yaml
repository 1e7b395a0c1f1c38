# Four nodes in two zones, and what runs on them.
apiVersion: v1
kind: Node
metadata:
  name: a1
  labels: {kubernetes.io/hostname: a1, topology.kubernetes.io/zone: a}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: a2
  labels: {kubernetes.io/hostname: a2, topology.kubernetes.io/zone: a}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: b1
  labels: {kubernetes.io/hostname: b1, topology.kubernetes.io/zone: b}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: b2
  labels: {kubernetes.io/hostname: b2, topology.kubernetes.io/zone: b}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  selector: {matchLabels: {app: logs}}
  template:
    metadata: {labels: {app: logs}}
    spec:
      containers:
        - {name: logs, image: example.com/logs:1, resources: {requests: {cpu: 250m, memory: 256Mi}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-a1
  labels: {app: logs}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]
spec:
  nodeName: a1
  containers:
    - {name: logs, image: example.com/logs:1, resources: {requests: {cpu: 250m, memory: 256Mi}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-a2
  labels: {app: logs}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]
spec:
  nodeName: a2
  containers:
    - {name: logs, image: example.com/logs:1, resources: {requests: {cpu: 250m, memory: 256Mi}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-b1
  labels: {app: logs}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]
spec:
  nodeName: b1
  containers:
    - {name: logs, image: example.com/logs:1, resources: {requests: {cpu: 250m, memory: 256Mi}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-b2
  labels: {app: logs}
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: logs, controller: true}]
spec:
  nodeName: b2
  containers:
    - {name: logs, image: example.com/logs:1, resources: {requests: {cpu: 250m, memory: 256Mi}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-0
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: a1
  containers:
    - {name: web, image: example.com/web:1, resources: {requests: {cpu: 1, memory: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: a2
  containers:
    - {name: web, image: example.com/web:1, resources: {requests: {cpu: 1, memory: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-2
  labels: {app: web}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-7d4b9, controller: true}]
spec:
  nodeName: b2
  containers:
    - {name: web, image: example.com/web:1, resources: {requests: {cpu: 1, memory: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  labels: {app: db}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]
spec:
  nodeName: a1
  containers:
    - {name: db, image: example.com/db:1, resources: {requests: {cpu: 2, memory: 8Gi}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-1
  labels: {app: db}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]
spec:
  nodeName: b1
  containers:
    - {name: db, image: example.com/db:1, resources: {requests: {cpu: 2, memory: 8Gi}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: db}}
