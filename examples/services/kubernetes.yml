version: 1
name: kubernetes
id: 5d0c6f0e-7a0b-4f5c-8f55-0b6f1f5e6b01
description: A Kubernetes cluster of your own
plans:
  - name: small
    id: 5d0c6f0e-7a0b-4f5c-8f55-0b6f1f5e6b02
    description: One control-plane node, and up to five workers
    cluster:
      config_ref: kubernetes/cctl.yaml
      manage_identities: true
      user_keys:
        nodeGroups.workers.count: { maximum: 5 }
        tags: {}
