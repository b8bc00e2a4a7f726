//! Finds what has to go with a culprit, and proves that the history is green without it.

use std::collections::{BTreeMap, BTreeSet};

use super::History;
use super::fault::{Check, Fault, Symptom};
use super::flaky::{self, Race, Side};
use super::hunt::Ending;
use super::log::{Commit, Log, short};
use super::mentions::Mentions;
use super::prober::{Aim, Depth, Failure, Manner, Probe, Prober, RULES, Subject};
use super::search::{Mark, Range};
use super::trial::Trial;
use super::undo::Undo;
use crate::error::{Error, Result};
use crate::plan::COMPARE;
use crate::progress;

/// A revert that was built and found green.
pub struct Reversal {
    pub onto: Commit,
    pub culprit: Commit,
    /// Newest first, each with why it goes.
    pub reverted: Vec<(Commit, String)>,
    /// None where nothing failed to begin with.
    pub fault: Option<Fault>,
    /// Failures that are there with the revert and without.
    pub unrelated: Vec<Fault>,
    pub(super) tree: String,
}

/// Commits by their number in the log, each with why it goes.
type Reasons = BTreeMap<usize, String>;

enum Outcome {
    Green(Vec<Fault>),
    /// Something fails that did not before.
    Broken(Fault, String),
}

struct Revert<'a, 'p> {
    prober: &'a Prober<'p>,
    log: &'a Log,
    undo: Undo<'a>,
    mentions: Mentions<'a>,
    fault: Option<Fault>,
    keep: &'a [String],
}

fn no_green(why: impl std::fmt::Display) -> Error {
    Error::failed(format!("no set of reverts gives green: {why}"))
}

impl History<'_> {
    /// All are commit ids. `fault` is what a bisection has tracked, if there was one.
    pub fn revert(
        &self,
        culprit: &str,
        onto: &str,
        keep: &[String],
        fault: Option<Fault>,
    ) -> Result<Reversal> {
        let parent = self.resolve("the culprit's parent", &format!("{culprit}^"))?;
        let found = self.log(&parent, onto)?.and_then(|log| {
            Some((
                log.commits.iter().position(|commit| commit.id == culprit)?,
                log,
            ))
        });
        let (number, log) = found.ok_or_else(|| {
            Error::usage(format!(
                "--onto: {} does not hold the culprit {}",
                short(onto),
                short(culprit)
            ))
        })?;
        let fault = match fault {
            Some(fault) => Some(fault),
            None => self.fault_of(&parent, culprit, onto)?,
        };
        let mut revert = Revert {
            prober: &self.prober,
            log: &log,
            undo: Undo::new(&self.repository, &log),
            mentions: Mentions::new(&log)?,
            fault: fault
                .map(|fault| self.narrowed(fault, culprit))
                .transpose()?,
            keep,
        };
        let (reasons, tree, unrelated) = revert.search(number)?;
        Ok(Reversal {
            onto: log.commits[log.range.last()].clone(),
            culprit: log.commits[number].clone(),
            reverted: reasons
                .into_iter()
                .rev()
                .map(|(commit, why)| (log.commits[commit].clone(), why))
                .collect(),
            fault: revert.fault,
            unrelated,
            tree,
        })
    }

    /// The failure of `onto` that the culprit brought, or else the likeliest.
    fn fault_of(&self, parent: &str, culprit: &str, onto: &str) -> Result<Option<Fault>> {
        let prober = &self.prober;
        let mut survey = prober.survey(parent, onto, |sighting| {
            let fault = &sighting.fault;
            Ok(sighting.at_good.mark != Mark::Bad
                && fault.examine(prober, culprit, fault.runs(prober))?.mark != Mark::Good)
        })?;
        survey
            .others
            .sort_by_key(|sighting| sighting.at_good.mark == Mark::Bad);
        match (
            survey.chosen.or(survey.others.into_iter().next()),
            survey.obstacle,
        ) {
            (Some(sighting), _) => {
                progress::note(format_args!("tracking {}", sighting.fault));
                Ok(Some(sighting.fault))
            }
            (None, Some(obstacle)) => Err(Error::inconclusive(format!(
                "the check gives no answer at {}",
                short(onto)
            ))
            .excerpt(obstacle)),
            (None, None)
                if prober.method.check != Check::Recipe || prober.method.pattern.is_some() =>
            {
                Err(Error::inconclusive(format!(
                    "the check passes at {}, so no revert can be shown to mend it",
                    short(onto)
                )))
            }
            (None, None) => {
                progress::warn(format_args!(
                    "nothing fails at {}; the revert must only keep it so",
                    short(onto)
                ));
                Ok(None)
            }
        }
    }

    /// Leaves out the violations that came after the culprit's own.
    fn narrowed(&self, mut fault: Fault, culprit: &str) -> Result<Fault> {
        let (subject, aim) = (fault.subject, fault.aim());
        if let Symptom::Step(tracked) = &mut fault.symptom
            && let Some(signs) = tracked.signs.as_mut().filter(|_| tracked.step == RULES)
            && let Some(Failure {
                signs: Some(own), ..
            }) = self
                .prober
                .probe(culprit, subject, &aim, Manner::default())?
                .failure(RULES)
        {
            signs.narrow(own);
        }
        Ok(fault)
    }
}

impl Revert<'_, '_> {
    fn onto(&self) -> &Commit {
        &self.log.commits[self.log.range.last()]
    }

    fn search(&mut self, culprit: usize) -> Result<(Reasons, String, Vec<Fault>)> {
        let mut roots = Reasons::from([(culprit, "is the culprit".to_owned())]);
        let mut doubtful = Vec::new();
        let mut best = loop {
            let (reasons, tree) = self.close(&roots)?;
            if tree == self.onto().tree {
                return Err(no_green(format_args!(
                    "the revert changes nothing at {}",
                    short(&self.onto().id)
                )));
            }
            let (fault, lines) = match self.verify(&reasons, &tree)? {
                Outcome::Green(unrelated) => break (reasons, tree, unrelated),
                Outcome::Broken(fault, lines) => (fault, lines),
            };
            let mut found = self.dependants(&reasons, &fault)?;
            found.retain(|commit| {
                !reasons.contains_key(commit) && !self.keep.contains(&self.log.commits[*commit].id)
            });
            if found.is_empty() {
                return Err(no_green(format_args!(
                    "the revert brings {fault}, and taking out no later commit cures that"
                ))
                .excerpt(lines));
            }
            doubtful.extend(found.iter().filter(|_| found.len() > 1));
            let why = format!("needs what is reverted: with it, `{}` fails", fault.name());
            roots.extend(found.into_iter().map(|commit| (commit, why.clone())));
        };
        // Skips hid which of these is needed.
        for commit in doubtful.into_iter().rev() {
            let mut fewer = roots.clone();
            fewer.remove(&commit);
            if let Ok((reasons, tree)) = self.close(&fewer)
                && let Ok(Outcome::Green(unrelated)) = self.verify(&reasons, &tree)
            {
                (roots, best) = (fewer, (reasons, tree, unrelated));
            }
        }
        Ok(best)
    }

    /// Adds follow-ups and conflicts to `roots` until none is left, and gives the tree without all.
    fn close(&mut self, roots: &Reasons) -> Result<(Reasons, String)> {
        let (commits, top) = (&self.log.commits, self.log.range.last());
        let (mut reasons, mut unread): (_, BTreeSet<usize>) =
            (roots.clone(), roots.keys().copied().collect());
        loop {
            while let Some(named) = unread.pop_first() {
                for commit in self.mentions.follow_ups(named) {
                    if !reasons.contains_key(&commit) && !self.keep.contains(&commits[commit].id) {
                        reasons.insert(
                            commit,
                            format!("names {} as a follow-up", short(&commits[named].id)),
                        );
                        unread.insert(commit);
                    }
                }
            }
            let set = reasons.keys().copied().collect();
            let Some((commit, files)) = self.undo.obstacle(&set, top)? else {
                let tree = self
                    .undo
                    .without(&set, top)?
                    .map_err(|_| no_green("the revert conflicts"))?;
                return Ok((reasons, tree));
            };
            let why = format!("conflicts with the revert, in {}", files.join(", "));
            if self.keep.contains(&commits[commit].id) || reasons.contains_key(&commit) {
                return Err(no_green(format_args!("{} {why}", commits[commit])));
            }
            reasons.insert(commit, why);
            unread.insert(commit);
        }
    }

    /// Builds the tree clean: first what is cheap, then all that `build` would check.
    fn verify(&self, reasons: &Reasons, tree: &str) -> Result<Outcome> {
        let prober = self.prober;
        progress::note(format_args!("trying {} without", short(&self.onto().id)));
        for (&commit, why) in reasons.iter().rev() {
            progress::note(format_args!("  {}: {why}", self.log.commits[commit]));
        }
        let commit = self.undo.commit(tree, &self.onto().id)?;
        let shipped = prober
            .targets()
            .enumerate()
            .map(|(target, recipe)| Subject {
                target,
                depth: recipe
                    .spec
                    .require
                    .speedup
                    .map_or(Depth::Shipped, |_| Depth::Measured),
            });
        let tracked = self.fault.as_ref().map(|fault| fault.subject);
        let mut unrelated: Vec<Fault> = Vec::new();
        for (place, subject) in tracked.into_iter().chain(shipped).enumerate() {
            let probe = prober.probe(&commit, subject, &Aim::Everything, Manner::default())?;
            if let Some(refusal) = &probe.refusal {
                return Err(no_green(refusal));
            }
            if let Some(fault) = self
                .fault
                .as_ref()
                .filter(|fault| fault.subject.target == subject.target)
            {
                self.check_gone(fault, &probe)?;
            }
            for failure in &probe.failures {
                let fault = Fault::new(prober, subject, Symptom::Step(Box::new(failure.clone())));
                if let Some(new) = self.as_new(&fault, failure)? {
                    return Ok(Outcome::Broken(new, failure.error.to_string()));
                }
                if !unrelated
                    .iter()
                    .any(|known| (known.target, known.name()) == (fault.target, fault.name()))
                {
                    unrelated.push(fault);
                }
            }
            if let Some(fault) = self.fault.as_ref().filter(|_| place == 0) {
                self.prove_gone(fault, &probe)?;
            }
        }
        Ok(Outcome::Green(unrelated))
    }

    fn check_gone(&self, fault: &Fault, probe: &Probe) -> Result<()> {
        if probe.failure(fault.name()).is_none() {
            return Ok(());
        }
        let finding = fault.judge(self.prober, probe)?;
        match finding.mark {
            Mark::Bad => Err(stays(fault, &finding.lines)),
            _ => Ok(()),
        }
    }

    /// The absence of a failure is no proof where the check did not run, or fails only at times.
    fn prove_gone(&self, fault: &Fault, probe: &Probe) -> Result<()> {
        let (prober, runs) = (self.prober, fault.runs(self.prober));
        let finding = fault.judge(prober, probe)?;
        match finding.mark {
            Mark::Bad => return Err(stays(fault, &finding.lines)),
            // The rules list all that is wrong, and the tracked violation is not on the list.
            Mark::Skip if fault.name() == RULES && probe.failure(RULES).is_some() => return Ok(()),
            Mark::Skip => {
                return Err(no_green(format_args!(
                    "another failure hides whether {fault} is gone"
                ))
                .excerpt(finding.lines));
            }
            Mark::Good if runs == 1 => return Ok(()),
            Mark::Good => {}
        }
        let mut lines = String::new();
        let race = flaky::race(flaky::RISK, runs * 4, |side| {
            let commit = if side == Side::Good {
                &probe.commit
            } else {
                &self.onto().id
            };
            let manner = Manner {
                anew: true,
                ..Manner::default()
            };
            let finding = fault.judge(
                prober,
                &prober.probe(commit, fault.subject, &fault.aim(), manner)?,
            )?;
            lines = finding.lines;
            Ok(finding.mark)
        })?;
        match race {
            Race::Won => Ok(()),
            Race::Lost(_) => Err(stays(fault, &lines)),
            Race::Open => Err(Error::inconclusive(format!(
                "{fault} shows too seldom at {} to prove that the revert ends it",
                short(&self.onto().id)
            ))),
        }
    }

    /// What is new in a failure, if the revert brought it.
    fn as_new(&self, fault: &Fault, failure: &Failure) -> Result<Option<Fault>> {
        let (prober, onto) = (self.prober, &self.onto().id);
        let before = prober.probe(onto, fault.subject, &fault.aim(), Manner::default())?;
        // `--match` speaks of the tracked failure only.
        let mut new = Failure {
            matched: None,
            ..failure.clone()
        };
        let is_new = match (before.failure(&failure.step), &failure.signs) {
            (None, _) if !before.passed.contains(&failure.step) => false,
            (None, _) => {
                !fault.is_test()
                    || fault.examine(prober, onto, fault.runs(prober))?.mark == Mark::Good
            }
            (
                Some(Failure {
                    signs: Some(old), ..
                }),
                Some(signs),
            ) => {
                // Another error of a build that failed anyway matters only where it must pass.
                let is_tracked = |tracked: &Fault| {
                    (tracked.target, tracked.name()) == (fault.target, fault.name())
                };
                new.signs = signs.beyond(old);
                new.signs.is_some()
                    && (!failure.compiles || self.fault.as_ref().is_some_and(is_tracked))
            }
            (Some(_), _) => false,
        };
        Ok(is_new.then(|| Fault::new(prober, fault.subject, Symptom::Step(Box::new(new)))))
    }

    /// Bisects the history as it would have been without the commits that go.
    fn dependants(&mut self, reasons: &Reasons, fault: &Fault) -> Result<Vec<usize>> {
        let (log, prober) = (self.log, self.prober);
        if fault.name() == COMPARE
            || fault.examine(prober, &log.commits[0].id, 1)?.mark == Mark::Bad
        {
            return Ok(Vec::new());
        }
        progress::note(format_args!(
            "the revert brings {fault}; looking for the commit that needs what is reverted"
        ));
        let set: BTreeSet<usize> = reasons.keys().copied().collect();
        let mut sources = Vec::new();
        for commit in log.range.ancestry.commits() {
            sources.push(match log.range.ancestry.parents(commit) {
                &[parent]
                    if set.contains(&commit)
                        || log.range.sources[parent] == log.range.sources[commit] =>
                {
                    sources[parent]
                }
                _ => commit,
            });
        }
        let range = Range {
            sources,
            ..log.range.clone()
        };
        let mut revision = |commit: usize| match self.undo.without(&set, commit)? {
            Ok(tree) => self.undo.commit(&tree, &log.commits[commit].id).map(Ok),
            Err(files) => Ok(Err(Error::failed(format!(
                "the revert conflicts there, in {}",
                files.join(", ")
            )))),
        };
        Ok(
            match Trial::new(prober, fault, (log, &range), &mut revision).run()? {
                Ending::Found { candidates, .. } => candidates,
                _ => Vec::new(),
            },
        )
    }
}

fn stays(fault: &Fault, lines: &str) -> Error {
    no_green(format_args!(
        "{fault} is still there without the culprit and its follow-ups"
    ))
    .excerpt(lines)
    .help("another commit causes it, or does so as well; `builder bisect` finds the first")
}
