//! End-to-end tests: the real binary, real compilers and real servers. `ci/test.sh` sets them up.

mod bolt_training;
mod cargo;
mod cmake;
mod compare;
mod crates;
mod file_server;
mod foreign_images;
mod guards;
mod history;
mod images;
mod inspect;
mod other_hosts;
mod output_folder;
mod pipeline;
mod project;
mod resume;
mod rules;
mod runners;
mod rustup;
mod sandbox;
mod servers;
mod slots;
mod sources;
mod targets;
mod upkeep;
mod workspace;
