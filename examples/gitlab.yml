# A .gitlab-ci.yml, for a repository that has cluster/cctl.yaml with a remote `state:`. Put in your bucket.
# Set these variables in the project: AWS credentials, CCTL_ARCHIVE (a release's URL), CCTL_SHA256,
# NOTE_TOKEN (scope `api`), and CLUSTER_SSH_KEY (of the type File, ending in a line break). Protect that key, which
# keeps it from merge requests, and none of the others, which they need. Add a nightly pipeline schedule.
variables:
  STORE: s3://my-state/demo

# A job that has not started yet would be cancelled by the next pipeline, whatever `interruptible` says.
workflow:
  auto_cancel:
    on_new_commit: none

.cctl:
  image: debian:13
  # Jobs of one group wait their turn.
  resource_group: cluster
  before_script:
    - apt-get update && apt-get install --yes --no-install-recommends awscli ca-certificates curl git openssh-client
    - curl --fail --silent --show-error --location --output cctl.tar.gz "$CCTL_ARCHIVE"
    - echo "$CCTL_SHA256  cctl.tar.gz" | sha256sum --check
    - tar -xzf cctl.tar.gz cctl
    - cctl() { ./cctl --yes --workspace cluster --lock-timeout 30m "$@"; }
    - PLAN=$STORE/plans/$(git rev-parse HEAD:cluster).json

check:
  extends: .cctl
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      changes: [cluster/**/*]
  script:
    # An error is posted too, so that no earlier diff stays the newest.
    - cctl upgrade check --out plan.json -o markdown >note.md || failure=$?
    - printf '\nFor commit %s.\n' "$CI_COMMIT_SHA" >>note.md
    - >-
      echo "PRIVATE-TOKEN: $NOTE_TOKEN" | curl --fail --silent --show-error --header @- --data-urlencode body@note.md
      "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
    - '[ -z "$failure" ] || exit "$failure"'
    - aws s3 cp plan.json "$PLAN"

apply:
  extends: .cctl
  timeout: 6h
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      changes: [cluster/**/*]
  script:
    - aws s3 cp "$PLAN" plan.json
    - chmod 600 "$CLUSTER_SSH_KEY"
    - mapfile -t permits < <(echo "$ALLOW_DESTROY" | tr -d '\r' | grep .)
    - cctl upgrade apply --plan plan.json --ssh-key "$CLUSTER_SSH_KEY" "${permits[@]/#/--allow-destroy=}"
  after_script:
    - >-
      [ ! -d cluster/cctl-data ] || aws s3 sync cluster/cctl-data "$STORE/runs/$CI_JOB_ID" --no-follow-symlinks
      --exclude '*' --include 'backups/*' --include 'snapshots/*' --include '*errored.tfstate'

drift:
  extends: .cctl
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - cctl upgrade check --exit-code
