# For .github/workflows/, in a repository that has cluster/cctl.yaml with a remote `state:`.
# Put in the owner of your public copy of cctl, and your bucket. Set the secret CLUSTER_SSH_KEY, and the variable
# AWS_ROLE to a role that trusts GitHub's OIDC provider, with a MaxSessionDuration of six hours or more.
name: Cluster

on:
  pull_request:
    paths: [cluster/**]
  push:
    branches: [main]
    paths: [cluster/**]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read
  id-token: write
  pull-requests: write

env:
  STORE: s3://my-state/demo

# Runs wait their turn at cctl's lock. A `concurrency` group would cancel all but one of those that wait.
jobs:
  cluster:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          role-duration-seconds: 21600
          aws-region: eu-central-1
      - name: Name the plan after what was reviewed
        run: echo "PLAN=$STORE/plans/$(git rev-parse HEAD:cluster).json" >>"$GITHUB_ENV"

      - if: github.event_name == 'pull_request'
        uses: OWNER/cctl@v0.1.0
        with: { command: check, workspace: cluster, plan: plan.json }
      - if: github.event_name == 'pull_request'
        run: aws s3 cp plan.json "$PLAN"

      - if: github.event_name == 'push'
        run: aws s3 cp "$PLAN" plan.json
      - if: github.event_name == 'push'
        uses: OWNER/cctl@v0.1.0
        with:
          command: apply
          workspace: cluster
          plan: plan.json
          ssh-key: ${{ secrets.CLUSTER_SSH_KEY }}
          allow-destroy: ${{ vars.ALLOW_DESTROY }}
      - name: Keep what the runner would lose
        if: always() && github.event_name == 'push'
        run: >-
          [ ! -d cluster/cctl-data ] || aws s3 sync cluster/cctl-data "$STORE/runs/$GITHUB_RUN_ID" --no-follow-symlinks
          --exclude '*' --include 'backups/*' --include 'snapshots/*' --include '*errored.tfstate'

      - if: github.event_name == 'schedule'
        uses: OWNER/cctl@v0.1.0
        with: { command: drift, workspace: cluster }
