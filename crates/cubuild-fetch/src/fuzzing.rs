//! The entry points of the fuzz targets. Each panics if its input makes the crate break a rule.

use std::io::Cursor;
use std::path::Path;

use cuda_model::Cancel;

use crate::archive::{Limits, formats};
use crate::lock_file::{parse, render};

/// A lock file that can be read has the same entries after it is written again.
pub fn lock_file(bytes: &[u8]) {
    if let Ok(pins) = parse(bytes) {
        assert_eq!(parse(render(&pins).as_bytes()), Ok(pins));
    }
}

/// Unpacking writes nothing beside its folder, and leaves no link that leads out of the tree.
pub fn archive(bytes: &[u8]) {
    let temp = tempfile::tempdir().expect("a temporary directory");
    let top = temp.path().canonicalize().expect("it exists");
    let limits = Limits { bytes: 1 << 20, entries: 100 };
    let tree = formats::unpack(Cursor::new(bytes), &top.join("tree"), limits, &Cancel::default());
    assert_eq!(top.read_dir().expect("it exists").count(), 1);
    if let Ok(tree) = tree {
        assert_stays_inside(&tree, &tree);
    }
}

fn assert_stays_inside(dir: &Path, tree: &Path) {
    for path in dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        assert!(path.canonicalize().ok().is_none_or(|real| real.starts_with(tree)));
        if !path.is_symlink() {
            assert_stays_inside(&path, tree);
        }
    }
}
