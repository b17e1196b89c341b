version: v1
name: small
provider:
  aws:
    region: eu-central-1
kubernetes:
  version: 1.34.3
nodeGroups:
  main: { role: control-plane, count: 1, instanceType: m6a.large }
  workers: { role: worker, count: 2, instanceType: m6a.large }
