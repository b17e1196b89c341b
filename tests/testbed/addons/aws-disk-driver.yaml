# Has the names and the ports that cctl edits. It makes no disks.
apiVersion: apps/v1
kind: Deployment
metadata: { name: ebs-csi-controller }
spec:
  replicas: 2
  strategy: { type: Recreate }
  selector: { matchLabels: &labels { app: disks } }
  template:
    metadata: { labels: *labels }
    spec:
      containers:
        - &idle { name: liveness-probe, image: "registry.test/toolbox:1", command: [sh, -c, sleep 99d] }
        - { <<: *idle, name: ebs-plugin, ports: [{ name: healthz, containerPort: 9808 }] }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: ebs-csi-node }
spec:
  selector: { matchLabels: &labels { app: mounts } }
  template:
    metadata: { labels: *labels }
    spec:
      tolerations: [{ operator: Exists }]
      containers:
        - { name: mounts, image: "registry.test/toolbox:1", command: [sleep, 99d], ports: [{ containerPort: 9808 }] }
