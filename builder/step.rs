//! The step: a platform, an image, input trees, a script, an environment and declared outputs.
//! Its key is the hash of exactly those. Paths stay symbolic until a runner gives the step a root.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::{EPOCH, Sha256, Store, TreeBuilder, TreeId};

/// Stands for the step's root folder in a variable. No other value can hold this character.
const ROOT: char = '\0';

/// The folder, under the root, of the scripts that start a step.
pub const SCRIPTS: &str = "step";

const LAUNCH: &str = include_str!("launch.sh");

/// A variable that a command declares, empty, to learn the root of its lane's steps on the host that
/// runs the product. It stays empty where that is the command's own root.
pub const PRODUCT_ROOT: &str = "PRODUCT_ROOT";

/// A path under the step's root, for use in `Command::env`.
pub fn path(relative: &str) -> String {
    format!("{ROOT}/{relative}")
}

/// A variable's value as it reads in an isolated step.
pub fn display(value: &str) -> String {
    value.replace(ROOT, "/builder")
}

/// `text` as one word of a shell command.
pub fn quote(text: &str) -> String {
    if !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-./:@+,".contains(c))
    {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StepKey(pub Sha256);

impl fmt::Display for StepKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where a step executes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    pub os: String,
    pub arch: String,
    /// A fingerprint of the machine's own tools. None means that the step is isolated in an image.
    pub tools: Option<Sha256>,
}

impl Platform {
    pub fn here(tools: Option<Sha256>) -> Self {
        Self {
            os: std::env::consts::OS.to_owned(),
            arch: std::env::consts::ARCH.to_owned(),
            tools,
        }
    }

    pub fn is_isolated(&self) -> bool {
        self.tools.is_none()
    }
}

/// What a step does, apart from its inputs and its platform.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// None means the tools of the machine that runs it.
    pub image: Option<TreeId>,
    /// The image's variables. They do not apply where the image does not.
    pub image_env: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    /// Files of the `SCRIPTS` folder. Bash runs `main.sh`, after sourcing `prelude.sh`, if any.
    pub files: BTreeMap<String, String>,
    /// The input that the step starts in and may change. Without one it starts in an empty folder.
    pub writable: Option<String>,
    /// Folders under the root that start empty, and together make the output tree.
    pub outputs: BTreeSet<String>,
    /// Whether it runs the target's programs. That decides its platform, and so is not in the key itself.
    #[serde(skip)]
    pub runs_product: bool,
}

impl Command {
    pub fn var(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.insert(name.to_owned(), value.into());
        self
    }

    pub fn file(mut self, name: &str, content: impl Into<String>) -> Self {
        self.files.insert(name.to_owned(), content.into());
        self
    }

    /// Declares an output folder, and a variable that holds its path.
    pub fn output(mut self, variable: &str, folder: &str) -> Self {
        self.outputs.insert(folder.to_owned());
        self.var(variable, path(folder))
    }
}

/// Input trees, by their folder under the root. None lies inside another.
pub type Inputs = BTreeMap<String, TreeId>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub platform: Platform,
    pub command: Command,
    pub inputs: Inputs,
}

impl Step {
    pub fn key(&self) -> Result<StepKey> {
        Sha256::of_json(&(self, self.variables() + LAUNCH)).map(StepKey)
    }

    /// The content of the `SCRIPTS` folder. A runner lays this and the inputs out under one root,
    /// and runs `bash step/launch.sh` there with `JOBS` set. Arguments replace `main.sh`.
    pub fn scripts(&self, store: &Store) -> Result<TreeId> {
        let mut tree = TreeBuilder::new(store);
        // Slots only delay a step, so their commands are not in its key.
        let with_slots = self.variables() + "PATH=$PATH:$BUILDER_ROOT/step/queue\n" + LAUNCH;
        tree.file("launch.sh", with_slots, false)?;
        for name in ["queue/builder", "queue/slot"] {
            tree.file(name, include_str!("slot.sh"), true)?;
        }
        for (name, content) in &self.command.files {
            tree.file(name, content, content.starts_with("#!"))?;
        }
        tree.finish()
    }

    fn variables(&self) -> String {
        let Command {
            image,
            image_env,
            env,
            writable,
            outputs,
            ..
        } = &self.command;
        let mut script = format!("BUILDER_ROOT=$PWD\nexport SOURCE_DATE_EPOCH={EPOCH}\n");
        for (name, value) in image_env.iter().filter(|_| image.is_some()).chain(env) {
            let parts: Vec<String> = value.split(ROOT).map(quote).collect();
            let _ = writeln!(script, "export {name}={}", parts.join("\"$BUILDER_ROOT\""));
        }
        let outputs: Vec<String> = outputs.iter().map(|folder| quote(folder)).collect();
        let start = quote(writable.as_deref().unwrap_or("work"));
        let _ = writeln!(script, "outputs=({})\nstart={start}", outputs.join(" "));
        script
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(value: &str) -> Step {
        let command = Command::default()
            .file("main.sh", "printf %s \"$TEXT\" > \"$OUT/text\"")
            .var("TEXT", value)
            .output("OUT", "out");
        Step {
            platform: Platform {
                os: "linux".into(),
                arch: "x86_64".into(),
                tools: None,
            },
            command,
            inputs: Inputs::new(),
        }
    }

    /// A new key throws away every user's cache, so changing this line is a decision.
    #[test]
    fn the_key_is_pinned() {
        insta::assert_snapshot!(step("x").key().unwrap(), @"83df0f5946477517f4847fe3f7512caa791bb396c2075fbe4d705e415c33854b");
    }

    #[test]
    fn values_reach_the_script_as_text() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::open(home.path()).unwrap();
        let (root, text) = (store.root().join("a root"), "it's $(false) `x` \\ \"\n* é ");
        store
            .copy_tree(
                step(&format!("{text}{}", path("p")))
                    .scripts(&store)
                    .unwrap(),
                &root.join(SCRIPTS),
            )
            .unwrap();
        assert!(
            std::process::Command::new("bash")
                .arg("step/launch.sh")
                .current_dir(&root)
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(
            std::fs::read_to_string(root.join("out/text")).unwrap(),
            format!("{text}{}/p", root.display())
        );
    }
}
