//! The module id, from which nvcc makes the names of a source's private symbols.
//!
//! No two objects of one program may have the same id in their symbols. The linker would take
//! things from their anonymous namespaces for the same, and a device link would confuse their code.

use cubuild_os::{Digest, search};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use crate::decline::Decline;
use crate::markers::replace;

/// The length of a module id, unless the name of its source is very long.
pub(crate) const ID_LENGTH: usize = 64;

/// cudafe++ names an anonymous namespace by this and the module id.
pub(crate) const ANONYMOUS: &str = "_GLOBAL__N_";

/// An id in the form that nvcc gives them, so that tools which know that form still read it.
///
/// Nearly all have one length, so that shared headers can have a stand-in for any of them.
pub fn module_id(identity: &str, source: &str) -> String {
    let name = source.rsplit('/').next().unwrap_or_default();
    let name: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let hash = Digest::of(identity.as_bytes()).to_string();
    let id = format!("_{}_{}_{name}_{}", &hash[..8], name.len(), &hash[8..16]);
    format!("{id:0<0$}", id.len().next_multiple_of(ID_LENGTH))
}

/// Whether `text` has the form of such an id. One from a remote cache becomes a part of the code.
pub fn is_module_id(text: &str) -> bool {
    text.starts_with('_')
        && text.len().is_multiple_of(ID_LENGTH)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The section from which a device link learns the id of an object with relocatable device code.
const ID_SECTION: &str = "__nv_module_id";

/// An object with the id `new` for `old` in the host's names, and in what it tells a device link.
///
/// Its device code keeps the old names, and so do the strings by which the host code asks for them.
/// Those are looked up in one fatbin alone: the object's own, or that of its device link.
pub fn with_host_module_id(object: &[u8], old: &str, new: &str) -> Result<Vec<u8>, Decline> {
    let unknown = || Decline::new("its object is not understood");
    let file = ElfFile64::<LittleEndian>::parse(object).map_err(|_| unknown())?;
    if old.len() != new.len() {
        return Err(unknown());
    }
    // Two types are the same to `dynamic_cast` and `catch` if the texts of their `_ZTS` symbols are.
    let holds_names = |name: &str| {
        [".strtab", ".shstrtab", ".debug_str", ID_SECTION].contains(&name)
            || name.starts_with(".rodata._ZTS")
    };
    let mut renamed = object.to_vec();
    for section in file.sections().filter(|section| section.name().is_ok_and(holds_names)) {
        let (start, names) = section.file_range().zip(section.data().ok()).ok_or_else(unknown)?;
        let start = start.0 as usize;
        renamed[start..start + names.len()].copy_from_slice(&replace(names, old, new));
    }
    Ok(renamed)
}

/// The symbols that an object with relocatable device code defines, and no other may, in sorted order.
/// Those that are made from its module id are left out. Two objects that share one are never linked.
pub fn exclusive_symbols(object: &[u8]) -> Vec<String> {
    let Ok(file) = ElfFile64::<LittleEndian>::parse(object) else { return Vec::new() };
    let id = file.section_by_name(ID_SECTION).and_then(|section| section.data().ok());
    let Some(id) = id.and_then(|text| text.split(|byte| *byte == 0).next()) else {
        return Vec::new();
    };
    let defined = file.symbols().filter(|symbol| {
        let is_shared = symbol.is_weak() || symbol.is_common() || symbol.is_undefined();
        symbol.elf_symbol().st_bind() == object::elf::STB_GLOBAL && !is_shared
    });
    let names = defined.filter_map(|symbol| symbol.name().ok());
    let mut names: Vec<String> =
        names.filter(|name| !search::contains(name.as_bytes(), id)).map(str::to_owned).collect();
    names.sort_unstable();
    names
}

/// The flag with which the host compiler adds `suffix` to the name of each anonymous namespace.
pub fn anonymous_namespace_flag(module_id: &str, suffix: Digest) -> String {
    format!("-D{ANONYMOUS}{module_id}={ANONYMOUS}{module_id}{:.16}", suffix.to_string())
}
