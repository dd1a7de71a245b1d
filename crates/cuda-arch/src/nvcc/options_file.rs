//! The one reader of the files that nvcc's `--options-file` names.

/// The words of an options file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OptionsFile {
    /// The words, without their quotes and escapes.
    pub words: Vec<String>,
    /// Whether nvcc is known to read just these words. What nvcc 13.0 makes of an escaped quote, an
    /// escaped line end or an empty word follows no rule.
    pub is_exact: bool,
}

impl OptionsFile {
    /// Splits `text` at blanks. Double quotes hold blanks together, and a backslash escapes the next
    /// character, also within quotes.
    pub fn parse(text: &str) -> Self {
        let (mut words, mut word) = (Vec::new(), String::new());
        let (mut is_quoted, mut is_exact) = (false, true);
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => {
                    let escaped = chars.next().filter(|next| !['\n', '\r'].contains(next));
                    is_exact &= escaped.is_some_and(|next| next != '"');
                    word.extend(escaped);
                }
                '"' => {
                    is_exact &= is_quoted || !word.is_empty() || !chars.as_str().starts_with('"');
                    is_quoted = !is_quoted;
                }
                _ if c.is_ascii_whitespace() && !is_quoted => words.push(std::mem::take(&mut word)),
                _ => word.push(c),
            }
        }
        words.push(word);
        words.retain(|word| !word.is_empty());
        Self { words, is_exact: is_exact && !is_quoted }
    }
}

#[cfg(test)]
mod tests {
    use super::OptionsFile;

    #[test]
    fn an_options_file_is_split_by_nvccs_rules() {
        let file = OptionsFile::parse(
            "\"-gencode=arch=compute_80,code=[sm_80]\"\r\n-I\"a b\"c -Id\\ e\t-DA='$#' -DB=1\\\\,2",
        );
        let expected = "-gencode=arch=compute_80,code=[sm_80]|-Ia bc|-Id e|-DA='$#'|-DB=1\\,2";
        assert_eq!((file.words.join("|").as_str(), file.is_exact), (expected, true));
    }

    #[test]
    fn unclear_quoting_is_marked_and_hides_no_other_word() {
        for text in ["-G -DA=\\\"x\\\"", "-G -I\"open", "-G -I \"\"", "-G \\\n-w"] {
            let file = OptionsFile::parse(text);
            assert_eq!((file.words[0].as_str(), file.is_exact), ("-G", false), "{text}");
        }
    }
}
