#!/usr/bin/env bash
# Installs jemalloc as a shared library: from its source in $CRATE, or else from the image's archive.
set -euo pipefail

if [ -n "${CRATE:-}" ]; then
  cp -R "$CRATE/jemalloc/." "$CRATE/configure/." .
  chmod -R u+w+x .
  # Kernels for Arm have pages of up to 64 KiB.
  page=12
  [[ $TARGET != aarch64-* ]] || page=16
  ./configure --disable-stats --disable-fill --disable-cxx --disable-doc --disable-libdl --disable-cache-oblivious --with-lg-page=$page \
    CFLAGS="-O3 -g0 -flto -ffile-prefix-map=$PWD=jemalloc"
  make --jobs "$JOBS" lib/libjemalloc_pic.a
  archive=lib/libjemalloc_pic.a
else
  archive=$("$CC" -print-file-name=libjemalloc_pic.a)
  if [ ! -f "$archive" ]; then
    echo "error: neither the tree nor the image has jemalloc: add libjemalloc-dev to image.packages, or set build.rustc.allocator to system" >&2
    exit 1
  fi
fi

# Larger caches for each thread, and large blocks that are used again and not handed back at once.
settings=lg_tcache_nslots_mul:3,tcache_nslots_small_max:1024,tcache_gc_incr_bytes:1048576,oversize_threshold:0
huge=()
if [ -f "$BUILDER_ROOT/step/huge_pages.c" ]; then
  settings+=,thp:always
  huge=("$BUILDER_ROOT/step/huge_pages.c" '-Wl,--wrap=mmap,--wrap=madvise')
fi
echo "const char *malloc_conf = \"$settings\";" >settings.c
mkdir -p "$OUT/lib/private"
# shellcheck disable=SC2086 # it holds several words
"$CC" -O3 -flto -shared -fPIC $LDFLAGS -s -Wl,-Bsymbolic,--as-needed settings.c "${huge[@]}" \
  -Wl,--whole-archive "$archive" -Wl,--no-whole-archive -lstdc++ -lm -o "$OUT/lib/private/libjemalloc-rustc.so"
