//! What became of each node of a graph.

use serde::Serialize;

use super::{Exit, Finished, Input, Node, NodeId};
use crate::error::{Error, Result};
use crate::step::{Inputs, StepKey};
use crate::store::{Store, TreeId};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ran,
    Cached,
    Failed,
    #[default]
    Skipped,
    /// In a forecast: its inputs are known, and it is not cached.
    ToRun,
    /// In a forecast: it waits for the output of a node that is to run.
    Pending,
}

#[derive(Debug, Clone, Default)]
pub struct NodeResult {
    pub status: Status,
    pub key: Option<StepKey>,
    /// Also there for a node that ran to its end and was then refused by its guard.
    pub finished: Option<Finished>,
    pub error: Option<Error>,
    /// Where the error is that of the step's own process.
    pub exit: Option<Exit>,
    /// Whether this run did the work, passed or not.
    pub executed: bool,
    /// Whether it was built on what another revision left. That happens only when probing.
    pub incremental: bool,
    /// Whether it must stay out of the shared cache, and with it all that reads its output.
    pub private: bool,
    /// In a forecast: why it is to run.
    pub reason: Option<String>,
}

impl NodeResult {
    pub fn passed(&self) -> bool {
        matches!(self.status, Status::Ran | Status::Cached)
    }

    pub fn output(&self) -> Option<TreeId> {
        self.finished.as_ref().map(|finished| finished.output)
    }
}

pub struct Results(pub(super) Vec<NodeResult>);

impl Results {
    /// The tree that `input` names, once its node has passed.
    pub fn tree(&self, store: &Store, input: &Input) -> Result<TreeId> {
        match input {
            Input::Tree(tree) => Ok(*tree),
            Input::Output(node, folder) => {
                let result = &self[*node];
                let output = result
                    .output()
                    .filter(|_| result.passed())
                    .ok_or_else(|| Error::failed("an earlier step did not pass"))?;
                store.subtree(output, folder)?.ok_or_else(|| {
                    Error::failed(format!("an earlier step left no folder `{folder}`"))
                })
            }
        }
    }

    pub(super) fn inputs(&self, store: &Store, node: &Node) -> Result<Inputs> {
        node.inputs
            .iter()
            .map(|(name, input)| Ok((name.clone(), self.tree(store, input)?)))
            .collect()
    }

    /// What a node's result starts as.
    pub(super) fn blank(&self, node: &Node) -> NodeResult {
        let is_private = |input: &Input| matches!(input, Input::Output(id, _) if self[*id].private);
        NodeResult {
            private: node.is_of_one_machine() || node.inputs.values().any(is_private),
            ..NodeResult::default()
        }
    }

    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.0.iter().filter_map(|result| result.error.as_ref())
    }
}

impl std::ops::Index<NodeId> for Results {
    type Output = NodeResult;

    fn index(&self, id: NodeId) -> &NodeResult {
        &self.0[id.0]
    }
}
