# Has the names that cctl edits in Flannel's release. It makes no network.
apiVersion: v1
kind: ConfigMap
metadata: { name: kube-flannel-cfg, namespace: kube-flannel }
data: { net-conf.json: '{ "Network": "192.0.2.0/24", "Other": true }' }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: kube-flannel-ds, namespace: kube-flannel }
spec:
  selector: { matchLabels: &labels { app: network } }
  template:
    metadata: { labels: *labels }
    spec:
      hostNetwork: true
      serviceAccountName: flannel
      containers: [{ name: kube-flannel, image: "registry.test/toolbox:1", command: [sleep, 99d] }]
---
apiVersion: v1
kind: Namespace
metadata: { name: kube-flannel }
