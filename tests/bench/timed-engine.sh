#!/usr/bin/env bash
# Runs the engine, and notes its subcommand with its start and end.
start=$EPOCHREALTIME
"$TIMED_ENGINE" "$@"
code=$?
echo "$1 $start $EPOCHREALTIME" >>"$TIMED_CALLS"
exit "$code"
