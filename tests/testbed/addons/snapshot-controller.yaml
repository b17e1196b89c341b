# Has the names that cctl edits in the snapshot controller's release, and a CRD for the class. It takes no snapshot.
apiVersion: apps/v1
kind: Deployment
metadata: { name: snapshot-controller }
spec:
  selector: { matchLabels: &labels { app: snapshots } }
  template:
    metadata: { labels: *labels }
    spec:
      containers: [{ name: snapshot-controller, image: "registry.test/toolbox:1" }]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: volumesnapshotclasses.snapshot.storage.k8s.io
  annotations: { api-approved.kubernetes.io: "unapproved, a stand-in" }
spec:
  group: snapshot.storage.k8s.io
  scope: Cluster
  names: { kind: VolumeSnapshotClass, plural: volumesnapshotclasses }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [driver, deletionPolicy]
          properties:
            driver: { type: string }
            deletionPolicy: { type: string, enum: [Delete, Retain] }
            parameters: { type: object, additionalProperties: { type: string } }
