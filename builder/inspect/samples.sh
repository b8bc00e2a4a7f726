# shellcheck shell=bash
# Fills the current folder with a small file of each format, for the fuzz test.
compile() { clang-22 -x c - "$@" <<<'int puts(const char *); int f(void) { return puts("f"); }'; }
compile -c -fprofile-generate -o elf.o
compile -shared -fPIC -fuse-ld=lld -o elf.so
compile -c --target=x86_64-pc-windows-msvc -fms-runtime-lib=dll -o coff.obj
compile -c --target=x86_64-pc-windows-msvc -fms-runtime-lib=dll -flto -o coff.bc
compile -c --target=arm64-apple-macos11 -o arm.o
compile -c --target=x86_64-apple-macos10.12 -o intel.o
llvm-lipo-22 -create arm.o intel.o -output fat.o
llvm-dlltool-22 -m i386:x86-64 -d <(printf 'LIBRARY ucrtbase.dll\nEXPORTS\nputs\n') -l import.lib
lld-link-22 /dll /noentry /nodefaultlib coff.obj import.lib /out:pe.dll
llvm-ar-22 rc both.a coff.obj coff.bc
