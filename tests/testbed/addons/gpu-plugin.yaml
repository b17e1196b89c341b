# Has the names that cctl edits in the release of NVIDIA's device plugin. It finds no GPU.
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: nvidia-device-plugin-daemonset }
spec:
  selector: { matchLabels: &labels { app: gpus } }
  template:
    metadata: { labels: *labels }
    spec:
      containers: [{ name: nvidia-device-plugin-ctr, image: "registry.test/toolbox:1" }]
