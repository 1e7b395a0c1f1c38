# Three nodes in one rack and two in another, with eight GPUs each.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-0, labels: {example.com/rack: rack-a}}
    status: {allocatable: {cpu: 96, memory: 768Gi, pods: 110, nvidia.com/gpu: 8}}
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-1, labels: {example.com/rack: rack-a}}
    status: {allocatable: {cpu: 96, memory: 768Gi, pods: 110, nvidia.com/gpu: 8}}
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-2, labels: {example.com/rack: rack-a}}
    status: {allocatable: {cpu: 96, memory: 768Gi, pods: 110, nvidia.com/gpu: 8}}
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-3, labels: {example.com/rack: rack-b}}
    status: {allocatable: {cpu: 96, memory: 768Gi, pods: 110, nvidia.com/gpu: 8}}
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-4, labels: {example.com/rack: rack-b}}
    status: {allocatable: {cpu: 96, memory: 768Gi, pods: 110, nvidia.com/gpu: 8}}
