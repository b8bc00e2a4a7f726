//! The parts of a toolchain that are the same in every stage.

use super::{Rustc, Shared, is_linux, mount};
use crate::exec::{Input, Load};
use crate::plan::Planner;
use crate::plan::compilation::{Compilation, Flags};
use crate::recipe::Allocator;

impl Rustc {
    pub(super) fn components(&self) -> String {
        let components = self.build.components().into_iter();
        Vec::from_iter(components.map(|component| component.name())).join(" ")
    }

    /// Scripts, manuals, the library's source, and what only an official release has.
    pub(super) fn files(&self, planner: &mut Planner, shared: &Shared) -> Input {
        let (plain, none) = (&Compilation::baseline(), &Flags::default());
        let script = include_str!("steps/files.sh");
        let node = self.in_tree(planner, "files", plain, none, script, |command| {
            command.var("RUSTC_COMPONENTS", self.components())
        });
        let node = mount(node, "STAGE0", shared.stage0.clone());
        // A stage 0 that was built here loads it.
        let node = mount(node, "LLVM", shared.llvm.clone());
        let node = mount(node, "RELEASE", self.given.map(Input::Tree));
        planner.add_once(node.load(Load::Light)).output("out")
    }

    /// jemalloc as a shared library, which joins the programs when the parts are put together.
    /// Elsewhere than on Linux, bootstrap links it.
    pub(super) fn allocator(&self, planner: &mut Planner) -> Option<Input> {
        if !is_linux(planner) || self.build.allocator != Allocator::Jemalloc {
            return None;
        }
        let mut command = planner.command(include_str!("steps/jemalloc.sh"));
        if self.build.huge_pages != Some(false) {
            command = command.file("huge_pages.c", include_str!("steps/huge_pages.c"));
        }
        let node = planner.step("jemalloc", command.output("OUT", "out"));
        let node = mount(node, "CRATE", self.jemalloc.map(Input::Tree));
        let node = node.after(planner.prerequisites.clone());
        Some(planner.add_once(node).output("out"))
    }
}
