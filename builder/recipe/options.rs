//! Named switches: which are on, given the defaults, `--set` and what they imply,
//! and the order in which their overrides apply.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

use super::Name;
use crate::error::{Error, Result, suggest};
use crate::yaml::{Node, Value};

const MAX_OPTIONS: usize = 200;

/// A switch that overrides other keys. `--set NAME=true` turns it on.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Switch {
    default: bool,
    /// Options that are on whenever this one is. Its overrides win over theirs.
    implies: Vec<String>,
    /// The overrides: maps merge, lists replace, `null` removes.
    set: BTreeMap<String, serde_json::Value>,
}

pub struct Options<'a> {
    typed: Option<&'a Node>,
    switches: BTreeMap<Name, Switch>,
    /// Each option with all that it implies, directly or not.
    implied: BTreeMap<String, BTreeSet<String>>,
}

impl<'a> Options<'a> {
    pub fn read(typed: Option<&'a Node>) -> Result<Self> {
        let switches: BTreeMap<Name, Switch> =
            typed.map(Node::decode).transpose()?.unwrap_or_default();
        let mut options = Self {
            typed,
            switches,
            implied: BTreeMap::new(),
        };
        if options.switches.len() > MAX_OPTIONS {
            return Err(options.error(
                &[],
                format!("there are more options than the limit of {MAX_OPTIONS}"),
            ));
        }
        for name in options.names().map(str::to_owned).collect::<Vec<_>>() {
            options.follow(&name, &mut Vec::new())?;
        }
        Ok(options)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.switches.keys().map(|name| &**name)
    }

    fn error(&self, path: &[&str], message: String) -> Error {
        self.typed.map_or_else(
            || Error::usage(&message),
            |typed| typed.locate(path).error(&message),
        )
    }

    fn follow(&mut self, name: &str, trail: &mut Vec<String>) -> Result<BTreeSet<String>> {
        if let Some(known) = self.implied.get(name) {
            return Ok(known.clone());
        }
        trail.push(name.to_owned());
        let mut all = BTreeSet::from([name.to_owned()]);
        for next in self
            .switches
            .get(name)
            .map(|switch| switch.implies.clone())
            .unwrap_or_default()
        {
            if !self.switches.contains_key(next.as_str()) {
                return Err(self
                    .error(&[name, "implies"], format!("there is no option `{next}`"))
                    .help(suggest(&next, self.names())));
            }
            if trail.contains(&next) {
                return Err(self.error(
                    &[name, "implies"],
                    format!(
                        "options imply each other in a cycle: {} → {next}",
                        trail.join(" → ")
                    ),
                ));
            }
            all.extend(self.follow(&next, trail)?);
        }
        trail.pop();
        self.implied.insert(name.to_owned(), all.clone());
        Ok(all)
    }

    fn implies(&self, name: &str, other: &str) -> bool {
        self.implied
            .get(name)
            .is_some_and(|all| all.contains(other))
    }

    /// The options that are on, each after those it implies.
    pub fn enabled(&self, chosen: &BTreeMap<String, bool>) -> Result<Vec<String>> {
        let wanted = self
            .switches
            .iter()
            .filter(|&(name, switch)| *chosen.get(&**name).unwrap_or(&switch.default));
        let mut on = BTreeSet::new();
        for (name, _) in wanted {
            for needed in self.with_implied(name) {
                if chosen.get(&needed) == Some(&false) {
                    return Err(self.error(&[name, "implies"], format!("option `{name}` implies `{needed}`, which `--set {needed}=false` turns off"))
                        .help(format!("set `{name}=false` too, or leave `{needed}` on")));
                }
                on.insert(needed);
            }
        }
        let on = self.in_order(on);
        self.check_agreement(&on)?;
        Ok(on)
    }

    /// One option, after those it implies.
    pub fn with_implied(&self, name: &str) -> Vec<String> {
        self.in_order(self.implied.get(name).cloned().unwrap_or_default())
    }

    fn in_order(&self, names: BTreeSet<String>) -> Vec<String> {
        let mut names: Vec<String> = names.into_iter().collect();
        names.sort_by_key(|name| self.implied.get(name).map(BTreeSet::len));
        names
    }

    pub fn overrides(&self, name: &str) -> Option<&'a Node> {
        self.typed?
            .get(name)?
            .get("set")
            .filter(|set| !matches!(set.value, Value::Null))
    }

    /// Two options may set one key differently only if an option that implies both settles it.
    fn check_agreement(&self, on: &[String]) -> Result<()> {
        for (index, later) in on.iter().enumerate() {
            for earlier in &on[..index] {
                let (Some(a), Some(b)) = (self.overrides(earlier), self.overrides(later)) else {
                    continue;
                };
                let settled = |path: &Vec<&str>| {
                    let judges = on
                        .iter()
                        .filter(|judge| self.implies(judge, earlier) && self.implies(judge, later));
                    judges.filter_map(|judge| self.overrides(judge)).any(|set| {
                        path.iter()
                            .try_fold(set, |node, key| node.get(key))
                            .is_some()
                    })
                };
                if let Some(path) = disagreements(a, b).into_iter().find(|path| !settled(path)) {
                    let message = format!(
                        "options `{earlier}` and `{later}` contradict each other: both set `{}`",
                        path.join(".")
                    );
                    return Err(b
                        .locate(&path)
                        .error(message)
                        .help("turn one off, or let one imply the other"));
                }
            }
        }
        Ok(())
    }
}

fn disagreements<'n>(a: &Node, b: &'n Node) -> Vec<Vec<&'n str>> {
    let (Value::Map(_), Value::Map(fields)) = (&a.value, &b.value) else {
        return if a == b { Vec::new() } else { vec![Vec::new()] };
    };
    let shared = fields
        .iter()
        .filter_map(|field| Some((field, a.get(&field.key)?)));
    shared
        .flat_map(|(field, other)| {
            disagreements(other, &field.node)
                .into_iter()
                .map(|path| [vec![field.key.as_str()], path].concat())
        })
        .collect()
}
