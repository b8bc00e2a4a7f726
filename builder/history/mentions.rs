//! Finds the commits whose messages name another commit, by its hash or its pull request.

use std::collections::HashMap;

use regex::Regex;

use super::log::Log;
use crate::error::Result;

/// Git shortens no hash to less.
const SHORTEST_HASH: usize = 7;

pub struct Mentions<'a> {
    log: &'a Log,
    /// By the start of a hash: the whole word, and the commit whose message has it.
    hashes: HashMap<String, Vec<(String, usize)>>,
    numbers: HashMap<String, Vec<usize>>,
    /// The places where GitHub and GitLab write a commit's own request.
    own: Regex,
}

impl<'a> Mentions<'a> {
    pub fn new(log: &'a Log) -> Result<Self> {
        let hash = Regex::new(r"\b[0-9a-fA-F]{7,64}\b")?;
        let number =
            Regex::new(r"(?:[#!]|/pull/|/merge_requests/|\b(?i:pr|pull request) ?)([0-9]+)\b")?;
        let mut mentions = Self {
            log,
            hashes: HashMap::new(),
            numbers: HashMap::new(),
            own: Regex::new(
                r"(?m)\A.*\(#([0-9]+)\)$|\AMerge pull request #([0-9]+)|^Pull [Rr]equest: *\S*?(?:#|/pull/)([0-9]+)|^See merge request \S*!([0-9]+)",
            )?,
        };
        for commit in log.range.ancestry.commits() {
            let message = mentions.message(commit);
            for word in hash
                .find_iter(&message)
                .map(|word| word.as_str().to_lowercase())
            {
                let start = word[..SHORTEST_HASH].to_owned();
                mentions
                    .hashes
                    .entry(start)
                    .or_default()
                    .push((word, commit));
            }
            for (_, [number]) in number.captures_iter(&message).map(|found| found.extract()) {
                mentions
                    .numbers
                    .entry(number.to_owned())
                    .or_default()
                    .push(commit);
            }
        }
        Ok(mentions)
    }

    fn message(&self, commit: usize) -> String {
        let commit = &self.log.commits[commit];
        format!("{}\n{}", commit.subject, commit.body)
    }

    fn own_number(&self, commit: usize) -> Option<String> {
        let message = self.message(commit);
        Some(self.own.captures(&message)?.extract::<1>().1[0].to_owned())
    }

    /// The commits that name `commit` and came after it, oldest first.
    pub fn follow_ups(&self, commit: usize) -> Vec<usize> {
        let ancestry = &self.log.range.ancestry;
        let (before, after) = (ancestry.ancestors([commit]), ancestry.descendants(commit));
        let brings_it = |merge: usize| {
            after[merge] && matches!(ancestry.parents(merge), [first, _, ..] if !after[*first])
        };
        let merges = ancestry
            .commits()
            .filter(|&merge| merge != commit && brings_it(merge));
        let request = merges
            .filter_map(|merge| Some((merge, self.own_number(merge)?)))
            .next();

        let mut found = Vec::new();
        for named in [commit]
            .into_iter()
            .chain(request.as_ref().map(|request| request.0))
        {
            let id = &self.log.commits[named].id;
            let words = id
                .get(..SHORTEST_HASH)
                .and_then(|start| self.hashes.get(start));
            found.extend(
                words
                    .into_iter()
                    .flatten()
                    .filter(|(word, _)| id.starts_with(word))
                    .map(|word| word.1),
            );
        }
        let numbers = self
            .own_number(commit)
            .into_iter()
            .chain(request.map(|request| request.1));
        found.extend(
            numbers
                .filter_map(|number| self.numbers.get(&number))
                .flatten(),
        );
        found.retain(|&other| other >= self.log.range.first && !before[other] && !brings_it(other));
        found.sort_unstable();
        found.dedup();
        found
    }
}
