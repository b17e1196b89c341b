# Has the names that cctl edits. It does not run.
apiVersion: apps/v1
kind: Deployment
metadata: { name: csi-gce-pd-controller }
spec:
  selector: { matchLabels: &labels { app: shared } }
  template:
    metadata: { labels: *labels }
    spec:
      volumes: [{ name: cloud-sa-volume, secret: { secretName: key } }]
      containers:
        - name: gce-pd-driver
          env: [{ name: GOOGLE_APPLICATION_CREDENTIALS, value: /a/key }]
          volumeMounts: [{ name: cloud-sa-volume, mountPath: /a }]
        - name: csi-provisioner
        - name: csi-attacher
        - name: csi-resizer
        - name: csi-snapshotter
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: csi-gce-pd-node }
spec:
  selector: { matchLabels: &labels { app: shared } }
  template:
    metadata: { labels: *labels }
    spec:
      containers: [{ name: gce-pd-driver }, { name: csi-driver-registrar }]
