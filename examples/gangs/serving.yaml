# A model that is served in two stages. Each stage stays in one rack, and neither starts without the other.
apiVersion: scheduling.berth.dev/v1alpha1
kind: CompositePodGroup
metadata: {name: serving}
spec:
  schedulingPolicy: {gang: {minGroupCount: 2}}
---
apiVersion: scheduling.berth.dev/v1alpha1
kind: PodGroup
metadata: {name: prefill}
spec:
  parentCompositePodGroupName: serving
  schedulingPolicy: {gang: {minCount: 2}}
  schedulingConstraints: {topology: [{key: example.com/rack}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: prefill}
spec:
  parallelism: 2
  template:
    metadata: {labels: {scheduling.berth.dev/pod-group: prefill}}
    spec:
      schedulerName: berth
      restartPolicy: Never
      containers: [{name: main, image: example.com/serve, resources: {limits: {nvidia.com/gpu: 8}}}]
---
apiVersion: scheduling.berth.dev/v1alpha1
kind: PodGroup
metadata: {name: decode}
spec:
  parentCompositePodGroupName: serving
  schedulingPolicy: {gang: {minCount: 3}}
  schedulingConstraints: {topology: [{key: example.com/rack}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: decode}
spec:
  parallelism: 3
  template:
    metadata: {labels: {scheduling.berth.dev/pod-group: decode}}
    spec:
      schedulerName: berth
      restartPolicy: Never
      containers: [{name: main, image: example.com/serve, resources: {limits: {nvidia.com/gpu: 8}}}]
