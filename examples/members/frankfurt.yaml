# Frankfurt's nodes and pods. Its summary shows 36 CPUs free, but they are on a tainted node or in small pieces.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: general-1}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: general-2}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: general-3}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: reserved}
    spec:
      taints: [{key: team, value: search, effect: NoSchedule}]
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: database, namespace: shop}
    spec:
      nodeName: general-1
      containers: [{name: main, image: database:1.0, resources: {requests: {cpu: "15", memory: 48Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: cache, namespace: shop}
    spec:
      nodeName: general-2
      containers: [{name: main, image: cache:1.0, resources: {requests: {cpu: "13", memory: 48Gi}}}]
