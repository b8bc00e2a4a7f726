# shellcheck shell=bash
# Runs one batch of a comparison. The arguments of the stopwatch are in its own file.
if [ -n "$RUN" ]; then
  echo "error: programs for $TARGET run through a launcher here, so their times would be the launcher's" >&2
  exit 1
fi
exec "$BUILDER_ROOT/stopwatch/stopwatch" "$BUILDER_ROOT/step" "$BUILDER_ROOT/step/schedule" "$OUT/samples" \
  "$BUILDER_ROOT"/sides/*
