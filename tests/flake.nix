# A flake with no inputs. The test puts a static busybox and bash beside it.
{
  outputs = { self }:
    let
      make = system: name: script: derivation {
        inherit system name;
        builder = "${self}/busybox";
        args = [ "sh" "-ec" "bb=${self}/busybox; ${script}" ];
      };
      packages = system: rec {
        greeting = make system "greeting" "echo hello > $out";
        unused = make system "unused" "echo > $out";
        tools = make system "tools" ''
          $bb cat ${unused}
          $bb mkdir -p $out/bin
          $bb cp $bb $out/bin/busybox
          $bb cp ${self}/bash-static $out/bin/bash
          for name in cat cp env mkdir mkfifo sed sh sort tail; do $bb ln -s busybox $out/bin/$name; done
          printf '#!/bin/sh\ncat ${greeting}\n' > $out/bin/greet
          $bb chmod +x $out/bin/greet
        '';
      };
    in
    {
      packages.x86_64-linux = packages "x86_64-linux";
      packages.aarch64-linux = packages "aarch64-linux";
    };
}
