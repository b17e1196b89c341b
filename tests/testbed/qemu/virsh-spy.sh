#!/bin/sh
# Runs virsh. While the file $SPY_REPORT holds a URL, each change waits for that URL's answer.
[ -s "$SPY_REPORT" ] || exec "$SPIED_VIRSH" "$@"
"$SPIED_VIRSH" "$@" || exit
# The subcommand follows `--quiet --connect URI`.
case $4 in
  *define* | *start | *destroy | *delete | vol-create* | vol-upload | net-update | metadata)
    curl --silent --output /dev/null "$(cat "$SPY_REPORT")/$4"
    ;;
esac
