# Debian's clang and lld as they are in the image, laid out as a toolchain. They load its libraries.
schema: 1
name: debian-llvm
version: "22"
source: {path: .}
image: llvm
build:
  script: |
    mkdir -p "$OUT"/{bin,lib/clang/22}
    cp -P /usr/lib/llvm-22/bin/{clang,clang++,lld,ld.lld,llvm-ar,llvm-ranlib} "$OUT/bin/"
    cp -R /usr/lib/llvm-22/lib/clang/22/include "$OUT/lib/clang/22/"
