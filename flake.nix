{
  description = "Turns a short YAML recipe into a faster toolchain that can be trusted";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs = { self, nixpkgs }:
    let
      inherit (nixpkgs) lib;
      systems = [ "x86_64-linux" "aarch64-linux" "aarch64-darwin" ];
      forEachSystem = make: lib.genAttrs systems (system: make nixpkgs.legacyPackages.${system});
      manifest = (lib.importTOML ./Cargo.toml).package;

      # The programs that builder starts itself.
      programs = pkgs: [ pkgs.bash pkgs.git pkgs.openssh ]
        ++ lib.optional pkgs.stdenv.hostPlatform.isLinux pkgs.bubblewrap;

      builder = pkgs: pkgs.rustPlatform.buildRustPackage {
        pname = manifest.name;
        inherit (manifest) version;
        src = self;
        cargoLock.lockFile = ./Cargo.lock;
        nativeBuildInputs = [ pkgs.makeWrapper ];
        # The tests download packages and start servers.
        doCheck = false;
        # Last on the PATH, so that the user's own git and ssh come first.
        postInstall = "wrapProgram $out/bin/builder --suffix PATH : ${lib.makeBinPath (programs pkgs)}";
        meta = {
          inherit (manifest) description;
          license = lib.licenses.mit;
          mainProgram = "builder";
        };
      };

      # For `image: {nix: FLAKE#toolchain}`: the tools of the bundled `llvm` image.
      toolchain = pkgs:
        let llvm = pkgs.llvmPackages;
        in pkgs.buildEnv {
          name = "builder-toolchain";
          pathsToLink = [ "/bin" ];
          # The wrapped compiler and linker come first, and win.
          ignoreCollisions = true;
          paths = [ (llvm.clang.override { inherit (llvm) bintools; }) llvm.bintools llvm.llvm llvm.bolt ]
            ++ (with pkgs; [
            bash
            cmake
            coreutils
            diffutils
            findutils
            gawk
            gnugrep
            gnumake
            gnupatch
            gnused
            gnutar
            gzip
            ninja
            xz
          ]);
        };
    in
    {
      packages = forEachSystem (pkgs: {
        builder = builder pkgs;
        default = builder pkgs;
      } // lib.optionalAttrs pkgs.stdenv.hostPlatform.isLinux {
        toolchain = toolchain pkgs;
      });

      devShells = forEachSystem (pkgs: {
        default = pkgs.mkShell {
          packages = programs pkgs ++ (with pkgs; [ actionlint cargo clippy rustc rustfmt shellcheck ]);
        };
      });
    };
}
