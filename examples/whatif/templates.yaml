# Two kinds of node that could be added.
apiVersion: v1
kind: Node
metadata:
  name: medium
  labels: {kubernetes.io/hostname: medium, topology.kubernetes.io/zone: a}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: large
  labels: {kubernetes.io/hostname: large, topology.kubernetes.io/zone: a}
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
