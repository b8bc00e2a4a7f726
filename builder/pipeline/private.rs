//! Takes out of a manifest all that tells of a source marked `private`, except its tree's digest.

use serde_json::json;

use super::gather;
use crate::dist::Manifest;
use crate::recipe::Recipe;

pub(super) fn conceal(manifest: &mut Manifest, recipe: &Recipe) {
    // The lock is one for all targets, so what is private in one is so in all.
    let sources = recipe.targets.iter().flat_map(gather::sources);
    for (name, keys, _) in sources.filter(|(_, _, source)| source.private) {
        let typed = (keys.iter()).try_fold(&mut manifest.recipe, |map, key| map.get_mut(key));
        if let Some(typed) = typed {
            *typed = json!({"private": true});
        }
        let record = match keys.len() {
            1 => Some(&mut manifest.source),
            _ => manifest.inputs.get_mut(name),
        };
        if let Some(record) = record {
            record.revision = None;
        }
        if let Some(pins) = manifest
            .lock
            .get_mut("pins")
            .and_then(|pins| pins.as_object_mut())
        {
            pins.remove(name);
        }
    }
}
