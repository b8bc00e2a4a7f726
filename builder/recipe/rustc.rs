//! The `build.rustc` key: a Rust toolchain, made by the tree's own bootstrap.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Typed;
use toml::{Table, Value};

use super::{InnerPath, Name, System, Target};
use crate::error::Result;

/// A Rust toolchain, built from a rustc tree.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RustcBuild {
    /// Settings of `bootstrap.toml`: a map, or the text of such a file.
    #[schemars(with = "Typed")]
    pub config: BootstrapConfig,
    /// What ships beside `rustc` and `rust-std`. By default `cargo`, `clippy`, `rustfmt`, `rust-src`.
    components: Option<Vec<Component>>,
    /// Further targets to build the standard library for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub std_targets: Vec<Name>,
    /// `image`, `tree`, or the name of an input that holds a `libLLVM`.
    #[schemars(with = "String")]
    pub llvm: Llvm,
    /// `image`, `pinned`, or the name of an input that holds a Rust toolchain.
    #[schemars(with = "String")]
    pub stage0: Stage0,
    /// The oldest processor that the compiler must run on, such as `x86-64-v3`.
    pub target_cpu: Option<Name>,
    pub allocator: Allocator,
    /// Whether jemalloc asks Linux for transparent huge pages: faster, for more memory. On by default.
    pub huge_pages: Option<bool>,
    /// What the new compiler links programs with on Linux, unless told otherwise.
    pub linker: Linker,
    /// The tree's tests that the unpacked toolchain must pass. By default the main suites it has.
    pub suites: Option<Vec<InnerPath>>,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    Rustc,
    RustStd,
    Cargo,
    Clippy,
    Rustfmt,
    RustSrc,
    RustAnalyzer,
    LlvmTools,
}

impl Component {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rustc => "rustc",
            Self::RustStd => "rust-std",
            Self::Cargo => "cargo",
            Self::Clippy => "clippy",
            Self::Rustfmt => "rustfmt",
            Self::RustSrc => "rust-src",
            Self::RustAnalyzer => "rust-analyzer",
            Self::LlvmTools => "llvm-tools",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Name", into = "String")]
pub enum Llvm {
    #[default]
    Image,
    Tree,
    Input(Name),
}

impl From<Name> for Llvm {
    fn from(name: Name) -> Self {
        match &*name {
            "image" => Self::Image,
            "tree" => Self::Tree,
            _ => Self::Input(name),
        }
    }
}

impl From<Llvm> for String {
    fn from(llvm: Llvm) -> Self {
        match llvm {
            Llvm::Image => "image".to_owned(),
            Llvm::Tree => "tree".to_owned(),
            Llvm::Input(name) => name.to_string(),
        }
    }
}

/// The compiler that the build starts from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Name", into = "String")]
pub enum Stage0 {
    #[default]
    Image,
    /// The release that the tree's `src/stage0` pins.
    Pinned,
    Input(Name),
}

impl From<Name> for Stage0 {
    fn from(name: Name) -> Self {
        match &*name {
            "image" => Self::Image,
            "pinned" => Self::Pinned,
            _ => Self::Input(name),
        }
    }
}

impl From<Stage0> for String {
    fn from(stage0: Stage0) -> Self {
        match stage0 {
            Stage0::Image => "image".to_owned(),
            Stage0::Pinned => "pinned".to_owned(),
            Stage0::Input(name) => name.to_string(),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Allocator {
    #[default]
    Jemalloc,
    System,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Linker {
    #[default]
    Lld,
    System,
}

impl RustcBuild {
    /// In one order, so that reordering the list builds nothing again.
    pub fn components(&self) -> std::collections::BTreeSet<Component> {
        use Component::*;
        let chosen = self.components.as_deref();
        let chosen = chosen.unwrap_or(&[Cargo, Clippy, Rustfmt, RustSrc]);
        [Rustc, RustStd].iter().chain(chosen).copied().collect()
    }

    pub(super) fn check(&self, target: &Target) -> Result<()> {
        let error = |key, message: &str| Err(target.error(&["build", "rustc", key], message));
        if target.triple.is_windows() {
            return Err(target
                .error(
                    &["build", "rustc"],
                    format_args!(
                        "`build.rustc` makes compilers for Linux and macOS, not for {}",
                        target.triple
                    ),
                )
                .help("to compile for Windows with one of those, list it in `std-targets`"));
        }
        if let Some((table, key, instead)) = RESERVED_SETTINGS
            .iter()
            .find(|(table, key, _)| self.config.get(table, key).is_some())
        {
            return error(
                "config",
                &format!("builder sets `{table}.{key}` itself: use the recipe's `{instead}`"),
            );
        }
        if self.target_cpu.as_deref() == Some("native") {
            return error(
                "target-cpu",
                "`native` differs from one machine to the next: name a processor, such as `x86-64-v3`",
            );
        }
        let is_linux = target.triple.system == System::Linux;
        if self.huge_pages == Some(true) && !(is_linux && self.allocator == Allocator::Jemalloc) {
            return error("huge-pages", "`huge-pages` needs jemalloc on Linux");
        }
        if let Stage0::Input(name) = &self.stage0 {
            target
                .check_input(&["build", "rustc", "stage0"], name)
                .map_err(|error| {
                    error.help("`stage0` is `image`, `pinned`, or the name of an input")
                })?;
        }
        match &self.llvm {
            Llvm::Input(_) if !is_linux => error(
                "llvm",
                "only on Linux can an input supply LLVM: use `image` or `tree`",
            ),
            Llvm::Input(name) => target
                .check_input(&["build", "rustc", "llvm"], name)
                .map_err(|error| error.help("`llvm` is `image`, `tree`, or the name of an input")),
            Llvm::Image | Llvm::Tree => Ok(()),
        }
    }
}

/// Settings that the steps depend on, each with the recipe key that does its job.
pub const RESERVED_SETTINGS: [(&str, &str, &str); 7] = [
    ("build", "rustc", "build.rustc.stage0"),
    ("build", "cargo", "build.rustc.stage0"),
    ("build", "target", "build.rustc.std-targets"),
    ("build", "host", "targets"),
    ("build", "tools", "build.rustc.components"),
    ("rust", "lld", "build.rustc.linker"),
    ("rust", "jemalloc", "build.rustc.allocator"),
];

/// Settings for bootstrap, which alone knows their names and checks them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Typed", into = "String")]
pub struct BootstrapConfig(pub Table);

/// Settings that are text even when they look like a number.
const TEXT_SETTINGS: [&str; 3] = ["description", "version-suffix", "build-config"];

impl BootstrapConfig {
    /// Lays `other` over these: tables merge, and everything else is replaced.
    pub fn merge(&mut self, other: Self) {
        merge(&mut self.0, other.0);
    }

    pub fn get(&self, table: &str, key: &str) -> Option<&Value> {
        self.0.get(table)?.get(key)
    }

    pub fn remove(&mut self, table: &str, key: &str) {
        if let Some(Value::Table(table)) = self.0.get_mut(table) {
            table.remove(key);
        }
    }

    pub fn set(&mut self, path: &str, value: impl Into<Value>) {
        merge(&mut self.0, nest(path, value.into()));
    }
}

fn merge(into: &mut Table, other: Table) {
    for (key, value) in other {
        match (into.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(other)) => merge(inner, other),
            (_, value) => drop(into.insert(key, value)),
        }
    }
}

/// The table that the dotted key `path` stands for.
fn nest(path: &str, value: Value) -> Table {
    match path.split_once('.') {
        Some((first, rest)) => Table::from_iter([(first.to_owned(), nest(rest, value).into())]),
        None => Table::from_iter([(path.to_owned(), value)]),
    }
}

/// YAML's scalars arrive as text, and TOML wants to know their types.
fn to_toml(typed: Typed, is_text: bool) -> Option<Value> {
    Some(match typed {
        Typed::Null => return None,
        Typed::String(text) if is_text => text.into(),
        Typed::String(text) => match (text.to_lowercase().parse::<bool>(), text.parse::<i64>()) {
            (Ok(flag), _) => flag.into(),
            (_, Ok(number)) => number.into(),
            _ => text.into(),
        },
        Typed::Bool(_) | Typed::Number(_) => return to_toml(typed.to_string().into(), is_text),
        Typed::Array(items) => Value::Array(
            items
                .into_iter()
                .filter_map(|item| to_toml(item, true))
                .collect(),
        ),
        Typed::Object(fields) => {
            let mut table = Table::new();
            for (key, field) in fields {
                let is_text = is_text || key.split('.').any(|part| TEXT_SETTINGS.contains(&part));
                if let Some(value) = to_toml(field, is_text) {
                    merge(&mut table, nest(&key, value));
                }
            }
            table.into()
        }
    })
}

impl std::str::FromStr for BootstrapConfig {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let table = text.trim_start_matches('\u{feff}').parse::<Table>();
        table
            .map(Self)
            .map_err(|error| error.to_string().trim_end().to_owned())
    }
}

impl TryFrom<Typed> for BootstrapConfig {
    type Error = String;

    fn try_from(typed: Typed) -> Result<Self, String> {
        match to_toml(typed.clone(), typed.is_string()) {
            None => Ok(Self::default()),
            Some(Value::String(text)) => text.parse(),
            Some(Value::Table(table)) => Ok(Self(table)),
            Some(_) => Err("`config` is a map of bootstrap's settings, or TOML text".to_owned()),
        }
    }
}

impl From<BootstrapConfig> for String {
    fn from(config: BootstrapConfig) -> Self {
        config.0.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(yaml: &str) -> BootstrapConfig {
        let build: RustcBuild = crate::yaml::parse("r.yaml", yaml)
            .unwrap()
            .decode()
            .unwrap();
        build.config
    }

    #[test]
    fn a_map_and_toml_text_mean_the_same() {
        let map = config(
            "config: {rust.lto: fat, rust: {codegen-units: 4, rpath: True}, build.description: 2026}",
        );
        let text = config(
            "config: |\n  build.description = '2026'\n  [rust]\n  lto = 'fat'\n  codegen-units = 4\n  rpath = true\n",
        );
        assert_eq!(map, text);
        let saved = serde_json::to_string(&map).unwrap();
        assert_eq!(
            serde_json::from_str::<BootstrapConfig>(&saved).unwrap(),
            map
        );
    }
}
