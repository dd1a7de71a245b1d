//! The text of `nvcc --dryrun`, as variables and argument arrays.

use crate::decline::Decline;

#[derive(Debug, Default)]
pub(crate) struct DryRun {
    pub(crate) env: Vec<(String, Option<String>)>,
    pub(crate) commands: Vec<Vec<String>>,
    /// What nvcc itself has to say, such as that an architecture is deprecated.
    pub(crate) warnings: String,
}

impl DryRun {
    pub(crate) fn parse(text: &str) -> Result<Self, Decline> {
        let mut run = Self::default();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let unsure =
                || Decline::new(format!("a line of nvcc's dry run is not understood: {line:.120}"));
            let Some(body) = line.strip_prefix("#$ ") else {
                if !line.starts_with("nvcc warning") {
                    return Err(unsure());
                }
                run.warnings.extend([line, "\n"]);
                continue;
            };
            let is_name = |name: &str| {
                !name.is_empty()
                    && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            };
            match body.split_once('=').filter(|(name, _)| is_name(name)) {
                // A variable that changed between phases could not be replayed from one list.
                Some(_) if !run.commands.is_empty() => return Err(unsure()),
                // nvcc prints quotes around this one value that it does not pass on (13.0).
                Some((name @ "NV_NVVM_VERSION", value)) => {
                    run.env.push((name.to_owned(), Some(value.trim_matches('"').to_owned())))
                }
                Some((name, value)) => run.env.push((name.to_owned(), Some(value.to_owned()))),
                None => run.commands.push(run.words(body).ok_or_else(unsure)?),
            }
        }
        Ok(run)
    }

    /// The words that `sh` makes of a line, if it would do nothing else with it.
    fn words(&self, line: &str) -> Option<Vec<String>> {
        let (prefix, line) = match line.strip_prefix("\"$CICC_PATH/") {
            Some(rest) => (
                self.env.iter().rfind(|(name, _)| name == "CICC_PATH")?.1.clone()? + "/",
                format!("\"{rest}"),
            ),
            None => (String::new(), line.to_owned()),
        };
        let mut quote = None;
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            match (quote, c) {
                (Some(open), _) if c == open => quote = None,
                (Some('\''), _) => {}
                (_, '\\') => drop(chars.next()),
                (_, '$' | '`') => return None,
                (None, '"' | '\'') => quote = Some(c),
                (
                    None,
                    '|' | '&' | ';' | '<' | '>' | '(' | ')' | '*' | '?' | '[' | '~' | '#' | '{',
                ) => return None,
                _ => {}
            }
        }
        let mut words = shlex::split(&line)?;
        words.first_mut()?.insert_str(0, &prefix);
        Some(words)
    }
}
