//! End-to-end tests: the real binary, real compilers and real servers. `ci/test.sh` sets them up.

mod cargo;
mod pipeline;
mod project;
