name: Credentials
description: Stands in for aws-actions/configure-aws-credentials. The job has dummy ones already.
inputs:
  role-to-assume: { description: Unused }
  role-duration-seconds: { description: Unused }
  aws-region: { description: The region }
runs:
  using: composite
  steps:
    - shell: bash
      run: echo "AWS_REGION=${{ inputs.aws-region }}" >>"$GITHUB_ENV"
