//! All the workers of a server, and which of them a step goes to.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Remote;
use super::pool::Pool;
use crate::error::Result;
use crate::recipe::{System, Triple};
use crate::remote::Server;
use crate::settings::Steps;
use crate::step::Command;
use crate::store::Store;

pub struct Farm<'a> {
    common: Remote<'a>,
    own: BTreeMap<Triple, Own<'a>>,
}

/// The workers that the settings name for a target.
struct Own<'a> {
    steps: Steps,
    with_image: Remote<'a>,
    without: Remote<'a>,
}

impl<'a> Farm<'a> {
    pub fn new(store: &'a Store, server: &Arc<Server>) -> Self {
        let runner = |target, has_image| {
            Remote::new(
                store,
                server.clone(),
                Pool::new(&server.settings, target),
                has_image,
            )
        };
        let own = server.settings.targets.iter().map(|(&target, workers)| {
            let own = Own {
                steps: workers.steps,
                with_image: runner(Some(target), true),
                without: runner(Some(target), false),
            };
            (target, own)
        });
        Self {
            common: runner(None, true),
            own: own.collect(),
        }
    }

    /// None for a step that asks for this machine's tools.
    pub fn place(&self, target: Triple, command: &Command) -> Option<&Remote<'a>> {
        self.workers(target, command.image.is_some(), command.runs_product)
    }

    fn workers(&self, target: Triple, has_image: bool, runs_product: bool) -> Option<&Remote<'a>> {
        let own = self
            .own
            .get(&target)
            .filter(|own| runs_product || own.steps == Steps::All);
        match (own, has_image) {
            (Some(own), true) => Some(&own.with_image),
            (Some(own), false) => Some(&own.without),
            (None, _) => has_image.then_some(&self.common),
        }
    }

    /// The common workers take only steps that have an image, also where a container replaces it.
    pub fn uses_images(&self, target: Triple) -> bool {
        self.own
            .get(&target)
            .is_none_or(|own| own.steps == Steps::Run || own.with_image.in_image)
    }

    pub fn runs_natively(&self, target: Triple) -> bool {
        self.own.contains_key(&target)
            || (target.system == System::Linux && target.arch == Triple::HOST.arch)
    }

    /// Names the workers that run the target's programs, for the keys of measurements.
    pub fn machine(&self, target: Triple) -> Result<String> {
        let workers = self
            .own
            .get(&target)
            .map_or(&self.common, |own| &own.with_image);
        let settings = &workers.server.settings;
        let here = crate::runner::machine_name();
        let name = (
            here,
            settings.url.to_string(),
            &settings.instance,
            &workers.pool.properties,
        );
        Ok(serde_json::to_string(&name)?)
    }

    /// The root of a lane's steps on the target's own workers, if those use their own tools.
    pub fn product_root(&self, target: Triple, has_image: bool, lane: &str) -> Option<String> {
        self.workers(target, has_image, true)?.root(lane)
    }
}
