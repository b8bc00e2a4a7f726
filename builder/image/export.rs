//! Writes an image as an OCI archive whose bytes depend on the image alone.
//! Its one layer is not compressed, so they do not depend on a compressor's version either.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use oci_spec::image::{
    ANNOTATION_REF_NAME, Arch, ConfigBuilder, Descriptor, ImageConfigurationBuilder,
    ImageIndexBuilder, ImageManifestBuilder, MediaType, Os, RootFsBuilder, SCHEMA_VERSION,
};
use serde_json::json;

use crate::error::Result;
use crate::fetch::debian::ARCHITECTURE;
use crate::store::{Digest, Hashing, Sha256, Store, TarWriter, TreeId};

/// Gives the digest of the manifest, by which registries know the image.
pub fn export(
    store: &Store,
    tree: TreeId,
    env: &BTreeMap<String, String>,
    (name, tag): (&str, &str),
    out: impl Write,
) -> Result<Sha256> {
    let write_layer = |out: &mut dyn Write| TarWriter::new(store, out).root_file_system(tree);
    let mut hashing = Hashing::new(io::sink());
    write_layer(&mut hashing)?;
    let layer = hashing.finish().0;

    let env: Vec<String> = env
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    let config = ImageConfigurationBuilder::default()
        .created("2000-01-01T00:00:00Z")
        .os(Os::Linux)
        .architecture(Arch::from(ARCHITECTURE))
        .config(
            ConfigBuilder::default()
                .env(env)
                .cmd(vec!["bash".to_owned()])
                .build()?,
        )
        .rootfs(
            RootFsBuilder::default()
                .typ("layers")
                .diff_ids(vec![format!("sha256:{}", layer.sha256)])
                .build()?,
        )
        .build()?;
    let config = serde_json::to_vec(&config)?;
    let manifest = ImageManifestBuilder::default()
        .schema_version(SCHEMA_VERSION)
        .media_type(MediaType::ImageManifest)
        .config(describe(MediaType::ImageConfig, Digest::of(&config))?)
        .layers(vec![describe(MediaType::ImageLayer, layer)?])
        .build()?;
    let manifest = serde_json::to_vec(&manifest)?;
    let mut entry = describe(MediaType::ImageManifest, Digest::of(&manifest))?;
    // One annotation only: the map has no fixed order.
    entry.set_annotations(Some(HashMap::from([(
        ANNOTATION_REF_NAME.to_owned(),
        tag.to_owned(),
    )])));
    let index = ImageIndexBuilder::default()
        .schema_version(SCHEMA_VERSION)
        .media_type(MediaType::ImageIndex)
        .manifests(vec![entry])
        .build()?;

    let place = |sha256: Sha256| format!("blobs/sha256/{sha256}");
    // What `docker load` reads in engines before version 25.
    let for_docker = json!([{
        "Config": place(Sha256::of(&config)),
        "Layers": [place(layer.sha256)],
        "RepoTags": [format!("{name}:{tag}")],
    }]);
    let mut tar = TarWriter::new(store, out);
    tar.bytes("oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#, false)?;
    tar.bytes("index.json", &serde_json::to_vec(&index)?, false)?;
    tar.bytes("manifest.json", &serde_json::to_vec(&for_docker)?, false)?;
    tar.folder("blobs", 0o755)?;
    tar.folder("blobs/sha256", 0o755)?;
    for blob in [&manifest, &config] {
        tar.bytes(&place(Sha256::of(blob)), blob, false)?;
    }
    tar.stream(&place(layer.sha256), layer.size, write_layer)?;
    tar.finish()?.flush()?;
    Ok(Sha256::of(manifest))
}

fn describe(kind: MediaType, blob: Digest) -> Result<Descriptor> {
    let digest: oci_spec::image::Digest = format!("sha256:{}", blob.sha256).parse()?;
    Ok(Descriptor::new(kind, blob.size, digest))
}
