#!/bin/sh
# Notes an engine's arguments, then becomes that engine.
echo "$*" >>"$SPIED_CALLS"
exec "$SPIED_ENGINE" "$@"
