//! The architectures that one source file can serve.

use std::fmt;
use std::str::FromStr;

use crate::arch::{Arch, Variant};
use crate::error::Error;
use crate::request::words;
use crate::set::ArchSet;

/// A list such as `90a`, `>=80` or `80..90`. Ranges are inclusive. Parse one from text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Supports {
    text: String,
    spans: Vec<Span>,
}

/// The numbers from `low` to `high`, built with at least the features of `variant`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Span {
    low: u16,
    high: u16,
    variant: Variant,
}

impl Supports {
    /// The members of `request` that the file serves, upgraded where an entry has a suffix.
    pub fn restrict(&self, request: &ArchSet) -> ArchSet {
        request
            .iter()
            .filter_map(|(arch, emit)| Some((self.serve(arch, Variant::Generic)?, emit)))
            .collect()
    }

    /// All of `request`, with the members named here upgraded. An entry without a suffix means `a`.
    pub fn prefer_specific(&self, request: &ArchSet) -> ArchSet {
        request
            .iter()
            .map(|(arch, emit)| (self.serve(arch, Variant::Specific).unwrap_or(arch), emit))
            .collect()
    }

    /// Whether an entry covers `arch`.
    pub fn includes(&self, arch: Arch) -> bool {
        self.serve(arch, Variant::Generic).is_some()
    }

    fn serve(&self, arch: Arch, unsuffixed: Variant) -> Option<Arch> {
        let variant = self
            .spans
            .iter()
            .filter(|span| (span.low..=span.high).contains(&arch.number()))
            .filter(|span| {
                span.variant != Variant::Family || Arch::new(span.low).code_runs_on(arch)
            })
            .map(|span| match span.variant {
                Variant::Generic => (false, unsuffixed),
                // An entry for this very number decides before one for its family.
                variant => (span.low == arch.number(), variant),
            })
            .max()?
            .1;
        arch.with_variant(variant.max(arch.variant()))
    }
}

impl fmt::Display for Supports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Supports {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut tight = text.split_whitespace().collect::<Vec<_>>().join(" ");
        for (loose, joined) in [("= ", "="), ("> ", ">"), ("< ", "<"), (" ..", ".."), (".. ", "..")]
        {
            tight = tight.replace(loose, joined);
        }
        let spans = words(&tight).map(parse_span).collect::<Result<Vec<_>, _>>()?;
        let wrong = |fix| Error::syntax(text, "a list of supported architectures", fix);
        let from = spans.iter().filter(|span| span.high == u16::MAX).map(|span| span.low).min();
        let to = spans.iter().filter(|span| span.low == 0).map(|span| span.high).max();
        if from.zip(to).is_some_and(|(from, to)| from <= to) {
            return Err(wrong("entries add up, so write a range as `80..90`"));
        }
        if spans.is_empty() {
            return Err(wrong("write it like `90a`, `>=80` or `80..90`"));
        }
        Ok(Self { text: words(&tight).collect::<Vec<_>>().join(" "), spans })
    }
}

fn parse_span(word: &str) -> Result<Span, Error> {
    let wrong = |fix| Error::syntax(word, "a range of architectures", fix);
    let bound = |text: &str| match text.parse::<Arch>()? {
        arch if arch.variant() == Variant::Generic => Ok(arch.number()),
        _ => Err(wrong("a range takes no suffix; list architectures such as `90a` one by one")),
    };
    let (low, high) = if let Some(rest) = word.strip_prefix(">=") {
        (bound(rest)?, u16::MAX)
    } else if let Some(rest) = word.strip_prefix("<=") {
        (0, bound(rest)?)
    } else if let Some(rest) = word.strip_prefix('>') {
        (bound(rest)? + 1, u16::MAX)
    } else if let Some(rest) = word.strip_prefix('<') {
        (0, bound(rest)? - 1)
    } else if let Some((low, high)) = word.split_once("..") {
        (bound(low)?, bound(high.trim_start_matches('='))?)
    } else {
        let arch: Arch = word.parse()?;
        let high =
            if arch.variant() == Variant::Family { arch.major() * 10 + 9 } else { arch.number() };
        return Ok(Span { low: arch.number(), high, variant: arch.variant() });
    };
    if low > high {
        return Err(wrong("put the lower architecture first"));
    }
    Ok(Span { low, high, variant: Variant::Generic })
}
