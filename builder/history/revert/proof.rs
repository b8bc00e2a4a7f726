//! Proves that a tree is green: the tracked failure is gone, and nothing new fails.

use super::{Reasons, Revert, no_green};
use crate::error::{Error, Result};
use crate::history::fault::{Fault, Symptom};
use crate::history::flaky::{self, Race, Side};
use crate::history::log::short;
use crate::history::prober::{Aim, Depth, Failure, Manner, Probe, RULES, Subject};
use crate::history::search::Mark;
use crate::progress;

pub(super) enum Outcome {
    Green(Vec<Fault>),
    /// Something fails that did not before.
    Broken(Fault, String),
}

impl Revert<'_, '_> {
    /// Builds the tree clean: first what is cheap, then all that `build` would check.
    pub(super) fn verify(&self, reasons: &Reasons, tree: &str) -> Result<Outcome> {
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
}

fn stays(fault: &Fault, lines: &str) -> Error {
    no_green(format_args!(
        "{fault} is still there without the culprit and its follow-ups"
    ))
    .excerpt(lines)
    .help("another commit causes it, or does so as well; `builder bisect` finds the first")
}
