  # What nodes in namespaces need, as the rest of a `kubernetes:` block.
  kubeadm:
    # The guest has Debian's etcd, whose flags are those of 3.5.
    clusterConfiguration: |
      etcd: { local: { imageTag: 3.5.16-0 } }
    # kube-proxy may not change the kernel's settings.
    kubeProxyConfiguration: |
      conntrack: { maxPerCore: 0, min: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s }
      iptables: { localhostNodePorts: false }
    # The memory and the disk are the machine's, however full.
    patches:
      - target: kubeletconfiguration
        type: strategic
        patch: |
          oomScoreAdj: 0
          imageGCHighThresholdPercent: 100
          evictionHard: { nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0% }
