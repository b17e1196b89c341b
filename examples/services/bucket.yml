version: 1
name: bucket
id: 5d0c6f0e-7a0b-4f5c-8f55-0b6f1f5e6a01
description: A private S3 bucket
display_name: Bucket
tags: [aws, s3]
plan_updateable: true
plans:
  - name: kept
    id: 5d0c6f0e-7a0b-4f5c-8f55-0b6f1f5e6a02
    description: It cannot be deleted while it holds objects
    properties: { force_destroy: false }
  - name: scratch
    id: 5d0c6f0e-7a0b-4f5c-8f55-0b6f1f5e6a03
    description: Its objects are deleted with it
    properties: { force_destroy: true }
provision:
  plan_inputs:
    - { field_name: force_destroy, type: boolean, required: true, details: Whether a deletion takes the objects too }
  user_inputs:
    - field_name: region
      type: string
      details: Where the bucket is
      default: eu-central-1
      enum: { eu-central-1: Frankfurt, eu-west-1: Ireland }
      prohibit_update: true
    - field_name: prefix
      type: string
      details: The start of its name
      default: bucket
      constraints: { pattern: "^[a-z][a-z0-9]*$", maxLength: 20 }
    - { field_name: team, type: string, details: Who pays for it, default: unknown }
  computed_inputs:
    # With the instance's id in its name, the bucket is found again after any crash.
    - { name: name, default: "${prefix}-${request.instance_id}", overwrite: true }
    - { name: labels, default: "${json.marshal(request.default_labels)}", type: object, overwrite: true }
  template_ref: bucket/provision/main.tf
  outputs:
    - { field_name: bucket, type: string, details: Its name }
    - { field_name: arn, type: string, details: Its ARN }
    - { field_name: region, type: string, details: Its region }
bind:
  user_inputs:
    - { field_name: read_only, type: boolean, details: Whether the key may only read, default: false }
  computed_inputs:
    - { name: name, default: "binding-${request.binding_id}", overwrite: true }
    - { name: arn, default: '${instance.details["arn"]}', overwrite: true }
    - { name: region, default: '${instance.details["region"]}', overwrite: true }
  template_ref: bucket/bind/main.tf
  outputs:
    - { field_name: access_key_id, type: string, details: A key for this bucket alone }
    - { field_name: secret_access_key, type: string, details: That key's secret }
