//! What the pragmas of a head leave behind. A precompiled header keeps none of that.

/// The pragmas that reach no further than the next statement, or that GCC keeps or ignores.
const HARMLESS: [&str; 11] = [
    "GCC unroll",
    "unroll",
    "GCC ivdep",
    "GCC novector",
    "GCC system_header",
    "omp parallel",
    "omp for",
    "omp simd",
    "omp atomic",
    "nv_",
    "once",
];

/// The pragmas that save and restore a state, with those that may change it in between.
const SCOPES: [(&str, &str, &[&str]); 3] = [
    ("GCC visibility push", "GCC visibility pop", &[]),
    ("GCC push_options", "GCC pop_options", &["GCC target", "GCC optimize"]),
    ("pack(push", "pack(pop", &["pack("]),
];

/// The state after the pragmas so far.
#[derive(Debug, Default)]
pub(super) struct Pragmas {
    depths: [usize; SCOPES.len()],
    /// Whether one of them has had a lasting effect, or is unknown.
    is_spoilt: bool,
    /// The lines of those that have warnings switched off. Without them there is only more to say.
    pub(super) ignored: Vec<u8>,
    /// Where in those lines each `push` stands that has had no `pop` yet.
    pushes: Vec<usize>,
}

impl Pragmas {
    /// Takes note of what follows the word `pragma` in a directive.
    pub(super) fn read(&mut self, words: &[u8]) {
        let text = String::from_utf8_lossy(words);
        let tight = text.replace([' ', '\t'], "");
        let is = |start: &&str| tight.starts_with(&start.replace(' ', ""));
        for ((push, pop, within), depth) in SCOPES.iter().zip(&mut self.depths) {
            match depth.checked_sub(1) {
                _ if is(push) => *depth += 1,
                Some(outer) if is(pop) => *depth = outer,
                Some(_) if within.iter().any(is) => {}
                _ => continue,
            }
            return;
        }
        if is(&"GCC diagnostic pop") {
            self.ignored.truncate(self.pushes.pop().unwrap_or(0));
        } else if is(&"GCC diagnostic push") || is(&"GCC diagnostic ignored") {
            self.pushes.extend(is(&"GCC diagnostic push").then_some(self.ignored.len()));
            self.ignored.extend(format!("#pragma {}\n", text.trim()).bytes());
        } else {
            self.is_spoilt |= !HARMLESS.iter().any(is);
        }
    }

    /// Whether a head may end here.
    pub(super) fn are_settled(&self) -> bool {
        !self.is_spoilt && self.depths == [0; SCOPES.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::Pragmas;

    fn are_settled(pragmas: &str) -> bool {
        let mut state = Pragmas::default();
        pragmas.split(';').for_each(|words| state.read(words.as_bytes()));
        state.are_settled()
    }

    #[test]
    fn what_would_reach_past_the_head_is_found() {
        assert!(are_settled(
            "pack ( push, 1 );pack(2);GCC unroll 4;pack(pop);GCC diagnostic ignored"
        ));
        for lasting in [
            "pack(1)",
            "pack(push, 1)",
            "GCC visibility push(hidden)",
            "GCC optimize(3)",
            "GCC diagnostic error",
            "weak f",
        ] {
            assert!(!are_settled(lasting), "{lasting}");
        }
    }
}
