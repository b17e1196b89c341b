apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [crds.yaml, operator.yaml]
images:
  # Put in the image that you have built from the Dockerfile.
  - { name: cctld, newName: registry.example.com/cctld }
