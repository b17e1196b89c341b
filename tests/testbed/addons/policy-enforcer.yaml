# Has the names that cctl edits in kube-network-policies' release. It enforces nothing.
apiVersion: v1
kind: ServiceAccount
metadata: { name: kube-network-policies, namespace: kube-system }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: kube-network-policies, namespace: kube-system }
spec:
  selector: { matchLabels: &labels { app: kube-network-policies } }
  template:
    metadata: { labels: *labels }
    spec:
      hostNetwork: true
      serviceAccountName: kube-network-policies
      terminationGracePeriodSeconds: 1
      # The shell takes the flags that cctl adds for its arguments.
      containers: [{ name: kube-network-policies, image: "registry.test/toolbox:1", command: [sh, -c, exec sleep 99d, sh] }]
