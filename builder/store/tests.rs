use super::*;
use crate::error::Kind;

fn sample(store: &Store) -> TreeId {
    let mut tree = TreeBuilder::new(store);
    tree.file("bin/tool", "#!/bin/sh\n", true).unwrap();
    tree.file("share/same", "#!/bin/sh\n", false).unwrap();
    tree.insert("tool", Entry::Link("/share/../bin/tool".into()))
        .unwrap();
    tree.insert("loop", Entry::Link("loop".into())).unwrap();
    tree.folder("empty").unwrap();
    tree.finish().unwrap()
}

#[test]
fn a_directory_has_the_remote_execution_encoding() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).unwrap();
    let mut tree = TreeBuilder::new(&store);
    tree.file("a", "x", true).unwrap();
    let hash = Sha256::of("x").to_string();
    let expected = [
        b"\x0a\x4b\x0a\x01a\x12\x44\x0a\x40",
        hash.as_bytes(),
        b"\x10\x01\x20\x01",
    ]
    .concat();
    assert_eq!(store.bytes(tree.finish().unwrap().0).unwrap(), expected);
}

#[test]
fn a_tree_survives_the_disk() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).unwrap();
    let tree = sample(&store);
    assert_eq!(store.ingest(&store.checkout(tree).unwrap()).unwrap(), tree);
    let copy = home.path().join("copy");
    store.copy_tree(tree, &copy).unwrap();
    assert_eq!(store.absorb(&copy).unwrap(), tree);
    assert_eq!(store.resolve(tree, "tool").unwrap().unwrap().0, "bin/tool");
    assert_eq!(store.resolve(tree, "loop").unwrap(), None);
}

#[test]
fn no_path_leaves_the_tree() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).unwrap();
    let mut tree = TreeBuilder::from_tree(&store, sample(&store));
    for path in ["../x", "/x", "bin/../../x", "tool/x", "", &"a/".repeat(300)] {
        assert!(tree.file(path, "x", false).is_err(), "{path}");
    }
}

#[test]
fn a_changed_blob_is_a_miss_and_is_made_again() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).unwrap();
    let tree = store.memo(&"key", || Ok(sample(&store))).unwrap();
    let folder = store.checkout(tree).unwrap();
    for file in ["bin/tool", "share/same"] {
        fs::write(folder.join(file), "#!/bin/xx\n").unwrap();
    }
    assert!(!store.has_tree(tree));

    let store = Store::open(home.path()).unwrap();
    assert_eq!(store.memo(&"key", || Ok(sample(&store))).unwrap(), tree);
    assert_eq!(
        fs::read(store.checkout(tree).unwrap().join("bin/tool")).unwrap(),
        b"#!/bin/sh\n"
    );
}

#[test]
fn silent_damage_is_caught_on_reading() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).unwrap();
    let digest = store.put_bytes(b"right", false).unwrap();
    let path = store.path(digest).unwrap();
    fs::write(&path, "wrong").unwrap();
    blob::seal(&path, false).unwrap();
    assert_eq!(store.bytes(digest).unwrap_err().kind, Kind::Damaged);
    assert!(!store.has(digest));
}

#[test]
fn fuzzed() {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path()).unwrap();

    let sample = store.bytes(sample(&store).0).unwrap();
    crate::fuzz::bytes(&[sample], |bytes| {
        let paths = store.walk(TreeId(store.put_bytes(bytes, false).unwrap()));
        for (path, _) in paths.iter().flatten() {
            assert!(!path.starts_with('/') && !path.split('/').any(|name| name == ".."));
        }
        paths.is_ok()
    });
}
