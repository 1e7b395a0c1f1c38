# A Volcano group of four that needs 32 GPUs. It fits on its own, and not beside serving.yaml.
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata: {name: training}
spec: {minMember: 4, queue: research}
---
apiVersion: batch/v1
kind: Job
metadata: {name: training}
spec:
  parallelism: 4
  template:
    metadata: {annotations: {scheduling.k8s.io/group-name: training}}
    spec:
      schedulerName: berth
      restartPolicy: Never
      containers: [{name: main, image: example.com/train, resources: {limits: {nvidia.com/gpu: 8}}}]
