//! A library from the flags that another tool prints for it.

use std::path::Path;

use cuda_model::internal::self_contained_words;
use cuda_model::{Library, LinkItem};

pub(crate) fn add_compile_words(library: &mut Library, words: Vec<String>) {
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        let option = ["-I", "-isystem", "-D"].into_iter().find(|start| word.starts_with(start));
        let Some(option) = option else {
            // The word after an option such as `-Xpreprocessor` is for another tool.
            let value = if word.starts_with("-X") { words.next() } else { None };
            library.compile_flags.extend([word].into_iter().chain(value));
            continue;
        };
        let value = match &word[option.len()..] {
            "" => words.next(),
            joined => Some(joined.to_owned()),
        };
        let list = if option == "-D" { &mut library.defines } else { &mut library.include_dirs };
        list.extend(value);
    }
}

pub(crate) fn add_link_words(library: &mut Library, words: &[String]) {
    for word in self_contained_words(words) {
        library.runtime_dirs.extend(word.strip_prefix("-L").map(str::to_owned));
        library.link.push(match (word.strip_prefix("-L"), word.strip_prefix("-l")) {
            (Some(dir), _) => LinkItem::Dir(dir.to_owned()),
            (_, Some(name)) => LinkItem::Name(name.to_owned()),
            _ if Path::new(&word).is_absolute() && Path::new(&word).is_file() => {
                LinkItem::File(word)
            }
            _ => LinkItem::Flag(word),
        });
    }
}
