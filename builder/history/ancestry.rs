//! The shape of a piece of history: commits are numbers, and parents have lower ones.

#[derive(Debug, Clone, Default)]
pub struct Ancestry {
    parents: Vec<Vec<usize>>,
}

impl Ancestry {
    /// Adds a commit, with its first parent first. The parents must be there already.
    pub fn push(&mut self, parents: Vec<usize>) {
        self.parents.push(parents);
    }

    pub fn commits(&self) -> std::ops::Range<usize> {
        0..self.parents.len()
    }

    pub fn parents(&self, commit: usize) -> &[usize] {
        &self.parents[commit]
    }

    /// For each commit, whether it is one of `commits` or comes before one.
    pub fn ancestors(&self, commits: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut found = vec![false; self.parents.len()];
        commits.into_iter().for_each(|commit| found[commit] = true);
        for commit in self.commits().rev() {
            if found[commit] {
                for &parent in self.parents(commit) {
                    found[parent] = true;
                }
            }
        }
        found
    }

    /// For each commit, whether it is `commit` or holds it.
    pub fn descendants(&self, commit: usize) -> Vec<bool> {
        let mut found = vec![false; self.parents.len()];
        for later in commit..self.parents.len() {
            found[later] = later == commit || self.parents(later).iter().any(|&up| found[up]);
        }
        found
    }
}
