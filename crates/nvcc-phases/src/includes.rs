//! How much of a preprocessed text each `#include` brings in.

use crate::markers::{Kind, lines};

/// A file at one place in the tree of includes.
#[derive(Default)]
struct Included {
    path: String,
    /// The bytes of code in it and in all that it includes.
    size: usize,
    /// The largest file that it includes.
    largest: Option<Box<Included>>,
}

/// Each header that the source or the command includes, with its share of all the code.
///
/// A header of the project's own that is mostly another header goes by the name of that one.
pub fn include_shares(text: &[u8], is_own: &dyn Fn(&str) -> bool) -> Vec<(String, f64)> {
    let (mut open, mut direct, mut total) = (Vec::<Included>::new(), Vec::new(), 0);
    for line in lines(text) {
        match line.kind {
            Kind::Marker(marker) if marker.enters() && marker.names_file() => {
                open.push(Included { path: marker.path(), ..Included::default() });
            }
            Kind::Marker(marker) if marker.returns() => match (open.pop(), open.last_mut()) {
                (Some(ended), Some(parent)) => {
                    parent.size += ended.size;
                    if parent.largest.as_ref().is_none_or(|other| other.size < ended.size) {
                        parent.largest = Some(Box::new(ended));
                    }
                }
                (ended, _) => direct.extend(ended),
            },
            Kind::Code | Kind::Quoted => {
                total += line.bytes.len();
                open.last_mut().into_iter().for_each(|file| file.size += line.bytes.len());
            }
            _ => {}
        }
    }
    let share = |mut file: Included| {
        while let Some(inner) = file
            .largest
            .take()
            .filter(|inner| is_own(&file.path) && inner.size * 5 >= file.size * 4)
        {
            file = *inner;
        }
        (file.path, file.size as f64 / total as f64)
    };
    direct.into_iter().filter(|file| file.size > 0).map(share).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_thin_header_of_the_project_goes_by_what_it_includes() {
        let text = "# 1 \"k.cu\"\n# 1 \"own.h\" 1\n# 1 \"/big.h\" 1\n# 1 \"/inner.h\" 1\n12345678901\n\
                    # 2 \"/big.h\" 2\n# 2 \"own.h\" 2\n1\n# 2 \"k.cu\" 2\n# 1 \"/small.h\" 1\n12\n# 3 \"k.cu\" 2\n12\n";
        let shares = super::include_shares(text.as_bytes(), &|path| !path.starts_with('/'));
        assert_eq!(shares, [("/big.h".to_owned(), 0.6), ("/small.h".to_owned(), 0.15)]);
    }
}
