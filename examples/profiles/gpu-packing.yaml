# Fills GPU nodes one after another, so that whole nodes stay free for large jobs and idle ones can be removed.
# Pods choose it with `schedulerName: berth-packing`:
#
#   berth run --config gpu-packing.yaml
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: berth
  - schedulerName: berth-packing
    plugins:
      score:
        enabled:
          - name: NodeResourcesFit
            weight: 5
        disabled:
          # It does not see GPUs, and often favours an empty node.
          - name: NodeResourcesBalancedAllocation
    pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: MostAllocated
            resources:
              - { name: nvidia.com/gpu, weight: 10 }
              - { name: amd.com/gpu, weight: 10 }
              - { name: cpu, weight: 1 }
              - { name: memory, weight: 1 }
      # The default constraints would put a Deployment's replicas on different nodes. A pod's own still apply.
      - name: PodTopologySpread
        args:
          defaultingType: List
