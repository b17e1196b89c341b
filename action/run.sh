#!/usr/bin/env bash
# Runs cctl for one of the action's commands, and leaves its Markdown for report.sh.
set -euo pipefail

refuse() { echo "$1" >&2 && exit 2; }

# With --yes, a runner that has no engine gets the pinned one.
cctl=(cctl --yes --output=markdown "--workspace=$INPUT_WORKSPACE" "--lock-timeout=$INPUT_LOCK_TIMEOUT")
[ -z "$INPUT_ENGINE" ] || cctl+=("--engine=$INPUT_ENGINE")
if [ -n "$INPUT_SSH_KEY" ]; then
  (umask 077 && printf '%s\n' "${INPUT_SSH_KEY//$'\r'/}" >"$RUNNER_TEMP/cctl-ssh-key")
  cctl+=("--ssh-key=$RUNNER_TEMP/cctl-ssh-key")
fi
unset INPUT_SSH_KEY
report=$RUNNER_TEMP/cctl-report.md

case $INPUT_COMMAND in
  install)
    [ ! -e "$RUNNER_TEMP/cctl-ssh-key" ] || refuse "install keeps no \`ssh-key\`: give it to your own step."
    cctl engine list --output=json | jq --exit-status --arg engine "$INPUT_ENGINE" \
      'any(.engines[]; .usable and ($engine == "" or .engine == $engine))' >/dev/null ||
      cctl engine install ${INPUT_ENGINE:+"$INPUT_ENGINE"}
    ;;
  check | drift)
    code=0
    "${cctl[@]}" upgrade check --exit-code ${INPUT_PLAN:+"--out=$INPUT_PLAN"} >"$report" || code=$?
    case $code in
      0) echo changes=false >>"$GITHUB_OUTPUT" ;;
      3) echo changes=true >>"$GITHUB_OUTPUT" ;;
    esac
    [ "$INPUT_COMMAND $code" = "check 3" ] || exit "$code"
    ;;
  apply)
    [ -n "$INPUT_PLAN" ] || refuse "apply needs the input \`plan\`: the file that check saved."
    cctl+=(upgrade apply "--plan=$INPUT_PLAN")
    while IFS=$' \t\r' read -r address; do
      [ -z "$address" ] || cctl+=("--allow-destroy=$address")
    done <<<"$INPUT_ALLOW_DESTROY"
    # A runner signals only the step's first process.
    exec "${cctl[@]}" >"$report"
    ;;
  *) refuse "The input \`command\` is none of check, apply, drift and install." ;;
esac
