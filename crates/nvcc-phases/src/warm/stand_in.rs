//! A stand-in for the module id, with which cudafe++ can read the headers of separable code.
//!
//! In separable code, cudafe++ names a static kernel after the module id as soon as it is declared,
//! and CUB declares dozens. The id is only ever copied into names, beside its length. So a server reads
//! a stand-in of the same length, and the real id is put into the output of each fork. The names stand
//! there as text, and byte by byte in the arrays from which the device link learns what the host uses.

use cubuild_os::search;

use crate::markers::replace;
use crate::module_id::ID_LENGTH;

/// Every alias starts with this.
pub const ALIAS: &str = "cubuildalias";

/// The stand-in. It serves for ids of the usual length only.
pub(super) fn id() -> String {
    format!("_{ALIAS:0<0$}", ID_LENGTH - 1)
}

/// `text` with `module_id` wherever it has the stand-in.
pub(super) fn restore(text: &[u8], module_id: &str) -> Vec<u8> {
    let restored = replace(text, &id(), module_id);
    replace(&restored, &byte_by_byte(&id()), &byte_by_byte(module_id))
}

/// Whether an array in `text` spells an alias.
pub(super) fn is_spelled_in(text: &[u8]) -> bool {
    search::contains(text, byte_by_byte(ALIAS))
}

fn byte_by_byte(name: &str) -> String {
    name.bytes().map(|byte| format!("{byte:#x},")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_real_id_returns_to_names_and_to_arrays() {
        assert_eq!((id().len(), byte_by_byte("_a")), (ID_LENGTH, "0x5f,0x61,".to_owned()));
        let output = |id: &str| format!("/* static_{id}_k */\n0x1,{}0x0", byte_by_byte(id));
        assert!(is_spelled_in(output(&id()).as_bytes()));
        let restored = restore(output(&id()).as_bytes(), "_real");
        assert_eq!(restored, output("_real").as_bytes());
        assert!(!is_spelled_in(&restored));
    }
}
