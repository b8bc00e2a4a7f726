//! Provenance: a manifest restated as an in-toto statement with the SLSA v1 predicate.
//! It has no times and no machine names, so the same build gives the same statement.

use serde_json::{Value, json};

use super::{Artifact, Manifest, SourceRecord};

pub const ENDING: &str = ".intoto.json";

/// Its last part is the version of what `externalParameters` and `internalParameters` hold.
const BUILD_TYPE: &str = "urn:toolchain-builder:recipe:v1";

pub fn statement(manifest: &Manifest) -> Value {
    let inputs = manifest.inputs.iter().map(|(name, record)| {
        let typed = &manifest.recipe["inputs"][name];
        tree(&format!("inputs/{name}"), record, typed)
    });
    let image = manifest
        .image
        .map(|image| json!({"name": "image", "digest": {"builderTree": image}}));
    let dependencies: Vec<Value> = [tree("source", &manifest.source, &manifest.recipe["source"])]
        .into_iter()
        .chain(inputs)
        .chain(image)
        .chain(downloads(&manifest.lock))
        .collect();
    let isolation = if manifest.hermetic {
        "hermetic"
    } else {
        "host"
    };
    json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": files(&manifest.artifacts),
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": BUILD_TYPE,
                "externalParameters": {
                    "recipe": manifest.recipe,
                    "target": manifest.target,
                    "options": manifest.options,
                },
                "internalParameters": {"flags": manifest.flags, "tools": manifest.tools},
                "resolvedDependencies": dependencies,
            },
            "runDetails": {
                "builder": {
                    // SLSA wants another id for each mode that gives other guarantees.
                    "id": format!("urn:toolchain-builder:{isolation}"),
                    "version": {"builder": manifest.builder},
                },
                "byproducts": files(&manifest.attachments),
            },
        },
    })
}

fn files(files: &[Artifact]) -> Vec<Value> {
    let describe = |file: &Artifact| json!({"name": file.path, "digest": {"sha256": file.sha256}});
    files.iter().map(describe).collect()
}

/// A source or an input, with `typed` as the recipe has it.
fn tree(name: &str, record: &SourceRecord, typed: &Value) -> Value {
    let mut resource = json!({"name": name, "digest": {"builderTree": record.tree}});
    let remote = |key: &str| typed[key].as_str().filter(|url| url.contains("://"));
    if let Some(url) = remote("git").map(|url| format!("git+{url}")) {
        resource["uri"] = json!(url);
    } else if let Some(url) = remote("url") {
        resource["uri"] = json!(url);
    }
    if let Some(sha256) = typed.get("sha256") {
        resource["digest"]["sha256"] = sha256.clone();
    }
    match &record.revision {
        Some(commit) if typed.get("git").or(typed.get("path")).is_some() => {
            resource["digest"]["gitCommit"] = json!(commit)
        }
        Some(version) => resource["annotations"] = json!({"version": version}),
        None => {}
    }
    resource
}

/// Every file that the lock pins by hash.
fn downloads(lock: &Value) -> Vec<Value> {
    fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
        map.as_object().into_iter().flatten()
    }
    entries(&lock["pins"])
        .flat_map(|(_, pins)| entries(pins))
        .flat_map(|(key, pin)| {
            let single = pin.get("sha256").map(|sha256| (key, sha256));
            single.into_iter().chain(entries(&pin["files"]))
        })
        .map(|(name, sha256)| json!({"name": name, "digest": {"sha256": sha256}}))
        .collect()
}
